#include "agent/cache/disk_guard.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/exec/resources/disk_usage.h"
#include "agent/exec/resources/shortage.h"
#include "agent/os/process_limit.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/protocol/sync.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define LOOK_INTERVAL SECOND
/* An attempt's spool and workspace take about 20 before its command starts. */
#define MIN_FREE_INODES 32
/* Longer than a supervisor lets the job that filled the table go on, so that no retry is wasted. */
#define PROCESS_PAUSE 2500

/* NULL if there is room. */
static char *describe_low_disk(const struct floor *floor)
{
    struct disk_state disk = disk_state_read(floor->folder);
    if (disk.capacity[DISK_BYTES] && disk.available[DISK_BYTES] < floor->min_free)
        return mem_printf("The agent has less than %s free in %s; make room there, or "
                          "lower its min_free.",
                          units_size(floor->min_free).text, floor->folder);
    if (floor->min_free && disk.capacity[DISK_INODES] > 0 &&
        disk.available[DISK_INODES] < MIN_FREE_INODES)
        return mem_printf("The agent has fewer than %d inodes free in %s; remove files there.",
                          MIN_FREE_INODES, floor->folder);
    return NULL;
}

void floor_count_processes(struct floor *floor)
{
    if (process_limit_reached(floor->user ? floor->user->uid : getuid()))
        shortage_announce(floor->folder, RESOURCE_PROCESSES);
}

/* NULL unless the process table has been full within the last few seconds. */
static char *describe_full_process_table(struct floor *floor)
{
    int64_t now = clock_steady();
    if (shortage_was_announced(floor->folder, RESOURCE_PROCESSES, &floor->processes_marked))
        floor->processes_short_until = now + PROCESS_PAUSE;
    return now < floor->processes_short_until
               ? mem_strdup(
                     "The host's process table is full; end processes there, or raise the limit.")
               : NULL;
}

const char *floor_check(struct floor *floor)
{
    char *low_disk = describe_low_disk(floor);
    char *reason = low_disk ? low_disk : describe_full_process_table(floor);
    if (text_equal(reason, floor->reason)) {
        free(reason);
        return floor->reason;
    }
    if (reason)
        log_warning("no new job is taken. %s", reason);
    else if (floor->is_disk_low)
        log_info("there is room in %s again", floor->folder);
    else
        log_info("there is room in the process table again");
    free(floor->reason);
    floor->reason = reason;
    floor->is_disk_low = low_disk != NULL;
    floor->emptied = 0;
    floor->changed(floor->context);
    return floor->reason;
}

/* One cache at a look, so that the others stay if that was enough. */
static void on_timer(void *context)
{
    struct floor *floor = context;
    floor_count_processes(floor);
    if (floor_check(floor) && floor->is_disk_low)
        trimmer_empty(floor->caches[floor->emptied++ % FLOOR_CACHE_COUNT]);
    timer_start(floor->timer, LOOK_INTERVAL);
}

void floor_start(struct floor *floor, uv_loop_t *loop)
{
    floor->timer = timer_open(loop, on_timer, floor);
    shortage_was_announced(floor->folder, RESOURCE_PROCESSES, &floor->processes_marked);
    on_timer(floor);
}

void floor_describe(const struct floor *floor, const json_t *inventory, json_t *health)
{
    const json_t *devices = floor->reason ? json_object_get(inventory, "devices") : NULL;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *key = json_get_text(json_array_get(devices, i), "key");
        if (!json_object_get(health, key))
            json_object_set_new(health, key, json_object());
        json_t *entry = json_object_get(health, key);
        if (!text_equal(json_get_text(entry, "state"), HEALTH_STATE_NAMES[HEALTH_QUARANTINED])) {
            json_set_text(entry, "state", HEALTH_STATE_NAMES[HEALTH_UNAVAILABLE]);
            json_set_text(entry, "reason", floor->reason);
        }
    }
}

void floor_close(struct floor *floor)
{
    timer_close(&floor->timer);
    mem_replace(&floor->reason, NULL);
}
