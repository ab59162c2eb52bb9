#include "agent/cache/disk_guard.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/cache/disk_state.h"
#include "agent/cache/shortage.h"
#include "agent/os/process_limit.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define CHECK_INTERVAL SECOND
/* An attempt's spool and workspace use about 20 inodes before its command starts. */
#define MIN_FREE_INODES 32
/* The job that filled the process table is stopped within this time, so no retry is wasted. */
#define PROCESS_PAUSE 2500

/* Returns NULL if there is enough free space. */
static char *describe_low_disk(const struct disk_guard *guard)
{
    struct disk_state disk = disk_state_read(guard->dir);
    if (disk.capacity[DISK_BYTES] && disk.available[DISK_BYTES] < guard->min_free)
        return mem_printf("The agent has less than %s free in %s; make room there, or "
                          "lower its min_free.",
                          units_size(guard->min_free).text, guard->dir);
    if (guard->min_free && disk.capacity[DISK_INODES] > 0 &&
        disk.available[DISK_INODES] < MIN_FREE_INODES)
        return mem_printf("The agent has fewer than %d inodes free in %s; remove files there.",
                          MIN_FREE_INODES, guard->dir);
    return NULL;
}

void disk_guard_count_processes(struct disk_guard *guard)
{
    if (process_limit_reached(guard->user ? guard->user->uid : getuid()))
        shortage_announce(guard->dir, RESOURCE_PROCESSES);
}

/* Returns NULL unless the process table was full within the last few seconds. */
static char *describe_full_process_table(struct disk_guard *guard)
{
    int64_t now = clock_monotonic();
    if (shortage_was_announced(guard->dir, RESOURCE_PROCESSES, &guard->process_marker_time))
        guard->processes_short_until = now + PROCESS_PAUSE;
    return now < guard->processes_short_until
               ? mem_strdup(
                     "The host's process table is full; end processes there, or raise the limit.")
               : NULL;
}

const char *disk_guard_check(struct disk_guard *guard)
{
    char *low_disk = describe_low_disk(guard);
    char *reason = low_disk ? low_disk : describe_full_process_table(guard);
    if (text_equal(reason, guard->reason)) {
        free(reason);
        return guard->reason;
    }
    if (reason)
        log_warning("no new job is taken. %s", reason);
    else if (guard->is_disk_low)
        log_info("there is room in %s again", guard->dir);
    else
        log_info("there is room in the process table again");
    free(guard->reason);
    guard->reason = reason;
    guard->is_disk_low = low_disk != NULL;
    guard->eviction_count = 0;
    guard->changed(guard->context);
    return guard->reason;
}

/* Each check empties one cache, so the others survive if that frees enough space. */
static void on_timer(void *context)
{
    struct disk_guard *guard = context;
    disk_guard_count_processes(guard);
    if (disk_guard_check(guard) && guard->is_disk_low)
        cache_evictor_evict_all(guard->caches[guard->eviction_count++ % DISK_GUARD_CACHE_COUNT]);
    timer_start(guard->timer, CHECK_INTERVAL);
}

void disk_guard_start(struct disk_guard *guard, uv_loop_t *loop)
{
    guard->timer = timer_open(loop, on_timer, guard);
    shortage_was_announced(guard->dir, RESOURCE_PROCESSES, &guard->process_marker_time);
    on_timer(guard);
}

void disk_guard_close(struct disk_guard *guard)
{
    timer_close(&guard->timer);
    mem_replace(&guard->reason, NULL);
}
