/*
 * Works out, from successive tables of processes, which descend from one of them. It remembers what
 * it has seen, so a descendant stays one after it has lost its parent. It makes no system call.
 */
#pragma once

#include "agent/os/processes.h"

/* Start with the root's id, and the rest zeroed. */
struct descendants {
    int64_t root;
    struct map members;  /* id -> struct process_entry, as of the last update */
    struct map sessions; /* those that a member founded; nobody else can enter one */
};

/* For what is known by other means. These count from the next update. */
void descendants_claim(struct descendants *descendants, const struct process_entry *entry);
void descendants_claim_session(struct descendants *descendants, int64_t session);

/* The root's children whose ids are in spared, which may be NULL, do not count, nor do theirs. */
void descendants_update(struct descendants *descendants, const struct map *table, const struct map *spared);

/* Forgets all but the root. */
void descendants_clear(struct descendants *descendants);
