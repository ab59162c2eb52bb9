/*
 * Works out, from successive tables of processes, which descend from one of them. It remembers what
 * it has seen, so a descendant stays one after it has lost its parent. It makes no system call.
 */
#pragma once

#include "agent/os/processes.h"

/* Start with the root's id, and the rest zeroed. */
struct lineage {
    int64_t root;
    struct map members;  /* id -> struct process_entry, as of the last update */
    struct map sessions; /* those that a member founded; nobody else can enter one */
};

/* For what is known by other means. These count from the next update. */
void lineage_claim(struct lineage *lineage, const struct process_entry *entry);
void lineage_claim_session(struct lineage *lineage, int64_t session);

/* The root's children whose ids are in spared, which may be NULL, do not count, nor do theirs. */
void lineage_update(struct lineage *lineage, const struct map *table, const struct map *spared);

/* Forgets all but the root. */
void lineage_clear(struct lineage *lineage);
