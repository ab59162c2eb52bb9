/*
 * The minimum free space. A full disk stops all commits, so work that fills the disk is refused
 * first: new runs and sources at the minimum, and agents' logs and bundles at half of it.
 * Agents keep what they cannot send, and all goes on by itself once there is room.
 */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

/* Start with the first two. */
struct space_guard {
    const char *folder;
    int64_t floor;
    bool is_low;
};

enum space_use { SPACE_NEW_WORK, SPACE_OPEN_WORK, SPACE_COMMIT };

/* Whether there is room for that many bytes more. Cheap enough for each request. */
bool space_guard_check(struct space_guard *space, enum space_use use, int64_t size, struct error *error);
/* Whether that many bytes would use a notable part of the reserve. */
bool space_guard_is_large_write(const struct space_guard *space, int64_t size);
