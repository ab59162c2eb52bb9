/*
 * Tracks the descendants of a process through successive snapshots of the process table. A process
 * that was once seen as a descendant remains one after its parent exits. This module makes no
 * system calls.
 */
#pragma once

#include "agent/os/processes.h"

/* Set root to a process id, and zero the rest. */
struct descendants {
    int64_t root;
    struct map members;  /* struct process_entry by id, as of the last update */
    struct map sessions; /* sessions that a member created; no other process can join them */
};

/* These add a process or a session that is known to belong. They take effect at the next update. */
void descendants_add(struct descendants *descendants, const struct process_entry *entry);
void descendants_add_session(struct descendants *descendants, int64_t session);

/* Ignores the root's children with ids in `excluded`, which may be NULL, and their descendants. */
void descendants_update(struct descendants *descendants, const struct map *table,
                        const struct map *excluded);

/* Forgets everything except the root. */
void descendants_clear(struct descendants *descendants);
