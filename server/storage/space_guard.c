#include "server/storage/space_guard.h"

#include "common/os/file.h"
#include "common/os/log.h"
#include "common/util/units.h"

/* The space that a small transaction and the following checkpoint need. */
#define COMMIT_SPACE MIB
/* A write is large if it is more than the minimum free space divided by this. */
#define LARGE_DIVISOR 16

static int64_t measure_free_space(struct space_guard *guard)
{
    int64_t available = file_space_available(guard->dir);
    bool is_low = available < guard->min_free;
    if (is_low && !guard->is_low)
        log_warning("only %s is free in %s, so new runs are refused", units_size(available).text,
                    guard->dir);
    else if (guard->is_low && !is_low)
        log_info("there is room in %s again", guard->dir);
    guard->is_low = is_low;
    return available;
}

bool space_guard_check(struct space_guard *guard, enum space_use use, int64_t size,
                       struct error *error)
{
    int64_t reserve = use == SPACE_NEW_WORK    ? guard->min_free
                      : use == SPACE_OPEN_WORK ? guard->min_free / 2
                                               : 0;
    reserve = reserve > COMMIT_SPACE ? reserve : COMMIT_SPACE;
    int64_t available = measure_free_space(guard);
    if (available - size >= reserve)
        return true;
    error_set(error, ERROR_NO_SPACE, "the server's disk has %s free, and it keeps %s in reserve",
              units_size(available).text, units_size(reserve).text);
    if (available >= reserve)
        error_prefix(error, "cannot store %s", units_size(size).text);
    return error_remedy(error, "make room there, or set its retention");
}

bool space_guard_is_large_write(const struct space_guard *guard, int64_t size)
{
    return size > guard->min_free / LARGE_DIVISOR;
}
