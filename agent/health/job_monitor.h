/*
 * Follows one job on a monitored device: checks the device before the job starts, watches it while
 * the job runs, and finds what the job left behind. device_monitor.h describes the phases.
 */
#pragma once

#include "agent/devices/sensor_reading.h"
#include "common/os/loop.h"
#include "common/protocol/outcome.h"

struct device_monitor;

/* refusal is NULL if the job may start. Otherwise it is a sentence that says why not. */
typedef void device_acquired(const char *refusal, void *context);

/*
 * The callbacks are called from the loop, and never after job_monitor_detach(). The job is detached
 * automatically before it is refused and before released is called.
 */
struct job_listener {
    int64_t job_id;
    device_acquired *acquired;
    loop_callback *quarantined; /* called repeatedly while the job runs on a quarantined device */
    loop_callback *released;
    void *context;
};

bool job_monitor_has_job(const struct device_monitor *monitor);

/* The device must have no job. */
void job_monitor_acquire(struct device_monitor *monitor, const struct job_listener *listener);
/* Resumes watching a job that started before the agent was restarted. The monitor must be new. */
void job_monitor_reacquire(struct device_monitor *monitor, const struct job_listener *listener);
/*
 * Call this when the job's processes have exited. The monitor adds its report to outcome->device,
 * so outcome must stay valid until released is called.
 */
void job_monitor_release(struct device_monitor *monitor, struct outcome *outcome);
void job_monitor_detach(struct device_monitor *monitor);

/* device_monitor.c passes on each reading that arrives during a job's phases. */
void job_monitor_on_reading(struct device_monitor *monitor, const struct sensor_reading *reading);
