#include "agent/cache/disk_guard.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/cache/shortage.h"
#include "agent/cache/disk_state.h"
#include "agent/os/process_limit.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define LOOK_INTERVAL SECOND
/* An attempt's spool and workspace take about 20 before its command starts. */
#define MIN_FREE_INODES 32
/* Longer than a supervisor lets the job that filled the table go on, so that no retry is wasted. */
#define PROCESS_PAUSE 2500

/* NULL if there is room. */
static char *describe_low_disk(const struct disk_guard *disk_guard)
{
    struct disk_state disk = disk_state_read(disk_guard->dir);
    if (disk.capacity[DISK_BYTES] && disk.available[DISK_BYTES] < disk_guard->min_free)
        return mem_printf("The agent has less than %s free in %s; make room there, or "
                          "lower its min_free.",
                          units_size(disk_guard->min_free).text, disk_guard->dir);
    if (disk_guard->min_free && disk.capacity[DISK_INODES] > 0 &&
        disk.available[DISK_INODES] < MIN_FREE_INODES)
        return mem_printf("The agent has fewer than %d inodes free in %s; remove files there.",
                          MIN_FREE_INODES, disk_guard->dir);
    return NULL;
}

void disk_guard_count_processes(struct disk_guard *disk_guard)
{
    if (process_limit_reached(disk_guard->user ? disk_guard->user->uid : getuid()))
        shortage_announce(disk_guard->dir, RESOURCE_PROCESSES);
}

/* NULL unless the process table has been full within the last few seconds. */
static char *describe_full_process_table(struct disk_guard *disk_guard)
{
    int64_t now = clock_monotonic();
    if (shortage_was_announced(disk_guard->dir, RESOURCE_PROCESSES, &disk_guard->processes_marked))
        disk_guard->processes_short_until = now + PROCESS_PAUSE;
    return now < disk_guard->processes_short_until
               ? mem_strdup(
                     "The host's process table is full; end processes there, or raise the limit.")
               : NULL;
}

const char *disk_guard_check(struct disk_guard *disk_guard)
{
    char *low_disk = describe_low_disk(disk_guard);
    char *reason = low_disk ? low_disk : describe_full_process_table(disk_guard);
    if (text_equal(reason, disk_guard->reason)) {
        free(reason);
        return disk_guard->reason;
    }
    if (reason)
        log_warning("no new job is taken. %s", reason);
    else if (disk_guard->is_disk_low)
        log_info("there is room in %s again", disk_guard->dir);
    else
        log_info("there is room in the process table again");
    free(disk_guard->reason);
    disk_guard->reason = reason;
    disk_guard->is_disk_low = low_disk != NULL;
    disk_guard->emptied = 0;
    disk_guard->changed(disk_guard->context);
    return disk_guard->reason;
}

/* One cache at a look, so that the others stay if that was enough. */
static void on_timer(void *context)
{
    struct disk_guard *disk_guard = context;
    disk_guard_count_processes(disk_guard);
    if (disk_guard_check(disk_guard) && disk_guard->is_disk_low)
        cache_evictor_evict_all(disk_guard->caches[disk_guard->emptied++ % DISK_GUARD_CACHE_COUNT]);
    timer_start(disk_guard->timer, LOOK_INTERVAL);
}

void disk_guard_start(struct disk_guard *disk_guard, uv_loop_t *loop)
{
    disk_guard->timer = timer_open(loop, on_timer, disk_guard);
    shortage_was_announced(disk_guard->dir, RESOURCE_PROCESSES, &disk_guard->processes_marked);
    on_timer(disk_guard);
}

void disk_guard_close(struct disk_guard *disk_guard)
{
    timer_close(&disk_guard->timer);
    mem_replace(&disk_guard->reason, NULL);
}
