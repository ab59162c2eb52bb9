/*
 * Enforces the server's minimum free space. A full disk stops all commits, so work that fills the
 * disk is refused earlier: new runs and sources at the minimum, and agents' logs and bundles at
 * half of it. Agents keep what they cannot send, and work resumes when there is space again.
 */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

/* The caller sets dir and min_free. */
struct space_guard {
    const char *dir;
    int64_t min_free;
    bool is_low;
};

enum space_use { SPACE_NEW_WORK, SPACE_OPEN_WORK, SPACE_COMMIT };

/* Fails unless there is room for `size` more bytes. It is cheap enough to call for each request. */
bool space_guard_check(struct space_guard *guard, enum space_use use, int64_t size,
                       struct error *error);
/* Returns true if `size` bytes would use a significant part of the reserve. */
bool space_guard_is_large_write(const struct space_guard *guard, int64_t size);
