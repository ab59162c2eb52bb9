/*
 * A folder whose entries are kept for reuse under a cap: bundles, caches or git mirrors. An entry
 * is dropped whole, since no tool expects to find half of its cache, and never while it is held.
 *
 * Beside an entry that is a folder lies ".NAME.lock". Its lock is the hold, its time is the last
 * use, and it is not empty while the entry is to be dropped as soon as it is free.
 */
#pragma once

#include <stdatomic.h>

#include "common/util/error.h"
#include "common/util/map.h"

enum lru_dir_lock { LRU_LOCK_SHARED, LRU_LOCK_EXCLUSIVE };

/* Waits for the hold, and creates the entry if need be. Returns a descriptor, or -1. */
int lru_dir_lock(const char *entry, enum lru_dir_lock hold, struct error *error);
/* Sets *fd to -1, which it may be already. */
void lru_dir_unlock(int *fd);
/* Whether a newcomer should stay away, so that the entry's holders can run out. */
bool lru_dir_is_evicting(const char *entry);

/* Start with folder and cap. */
struct lru_dir {
    char *dir;
    int64_t cap;
    atomic_bool stopping; /* set from any thread to cut a trim short */
    struct map sizes;     /* by name, so that only what was used since is measured again */
};

/* Drops what was used longest ago until the rest fits. Blocks; one thread at a time. */
void lru_dir_evict(struct lru_dir *lru_dir);
void lru_dir_free(struct lru_dir *lru_dir);
