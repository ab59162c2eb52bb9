/*
 * Within a supervisor: notices when the host runs out of disk space, inodes or processes, which all
 * of its jobs share. The job that used the resource up gets a violation and is stopped. A job that
 * failed for lack of the resource gets an infrastructure error, so that it is retried.
 */
#pragma once

#include "agent/exec/resources/disk_usage.h"
#include "agent/cache/shortage.h"
#include "common/os/path.h"
#include "common/protocol/outcome.h"

/* Times are on the steady clock, and 0 stands for never. */
struct resource_monitor {
    const struct plan *plan;
    struct disk_state disk_at_start;
    struct path data_directory;
    struct {
        struct timespec marked; /* for shortage_was_announced() */
        int64_t exhausted_at;
        bool needs_attribution;
    } resources[RESOURCE_COUNT];
    int64_t process_limit; /* the one that was reached, or 0 */
    int64_t disk_sampled_at;
    int64_t next_sample;
    int64_t next_attribution;
    int64_t command_ended_at;
    int64_t violation_at;
    char violation[256];
};

/* Before the workspace is filled. The plan must outlive the monitor. */
void resource_monitor_start(struct resource_monitor *monitor, const struct plan *plan);
/*
 * Call it whenever the command prints, and within the milliseconds that it returns. A negative
 * result means that the job must be stopped.
 */
int64_t resource_monitor_poll(struct resource_monitor *monitor);
/*
 * Call it as soon as the command's first process has ended; later calls do nothing. looks_clean
 * says that it exited with status 0 and left no process, so that processes need not be counted.
 */
void resource_monitor_command_ended(struct resource_monitor *monitor, bool looks_clean);
/* Last, once the command's reports are read: corrects the outcome. */
void resource_monitor_finish(struct resource_monitor *monitor, struct outcome *outcome);
