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

enum shelf_hold { SHELF_SHARED, SHELF_ALONE };

/* Waits for the hold, and creates the entry if need be. Returns a descriptor, or -1. */
int shelf_hold(const char *entry, enum shelf_hold hold, struct error *error);
/* Sets *fd to -1, which it may be already. */
void shelf_release(int *fd);
/* Whether a newcomer should stay away, so that the entry's holders can run out. */
bool shelf_is_condemned(const char *entry);

/* Start with folder and cap. */
struct shelf {
    char *folder;
    int64_t cap;
    atomic_bool stopping; /* set from any thread to cut a trim short */
    struct map sizes;     /* by name, so that only what was used since is measured again */
};

/* Drops what was used longest ago until the rest fits. Blocks; one thread at a time. */
void shelf_trim(struct shelf *shelf);
void shelf_free(struct shelf *shelf);
