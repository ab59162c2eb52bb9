/*
 * The state machine that decides whether a device may run jobs, and when to check it next. It does
 * no I/O and reads no clock. Its inputs are sensor readings, the results of the canary (the small
 * kernel that a health check runs), and the time.
 *
 *                 canary passes          memory is in use
 *    CHECKING ────────────────▶ OK ◀──────────────────────▶ UNAVAILABLE
 *       │  ▲                    │ ▲      memory is freed
 *       │  └────────────────────┤ │
 *       │     new driver        ▼ │ canary passes, after a back-off
 *       └─────────────────▶ QUARANTINED
 *
 * A device is quarantined if its canary fails, its sensor reports a hardware fault, or a process is
 * stuck in its driver. A job's test results are not an input, so failing tests cannot cause that.
 */
#pragma once

#include "agent/devices/sensor_reading.h"

struct health_policy {
    int64_t check_every; /* the time between health checks of an idle device */
    int64_t held_above;  /* the percentage of an idle device's memory that others may use */
};

/* Faults that a sensor reports, ordered by how hard they are to clear. */
enum sensor_fault {
    FAULT_NONE,
    FAULT_OTHER, /* cleared by any reading without the fault */
    FAULT_ECC,   /* cleared by a reading that counts no ECC errors */
    /*
     * Cleared by reloading the driver. The driver reports each Xid once, so a later clean reading
     * does not mean that the GPU has recovered.
     */
    FAULT_XID,
};

struct health {
    const struct health_policy *policy;
    enum health_state state;
    char *reason;         /* a sentence; NULL exactly when the state is HEALTH_OK */
    const char *decision; /* the latest decision and its cause, for the caller to log and clear */
    int64_t reading_due;
    int64_t canary_due;
    bool needs_canary; /* the device cannot become healthy until a canary has run */
    int failures;      /* failed checks during the current quarantine */
    int quarantines;   /* quarantines since a job last succeeded */

    bool failed_canary; /* the device stays quarantined until a canary passes */
    enum sensor_fault fault;
    /* The fault is dismissed if every canary passes until this time. 0 until one has passed. */
    int64_t fault_expiry;
    bool memory_full;   /* the last known use of memory was above the policy's limit */
    int64_t leak_limit; /* after a leak, the use of memory must fall to this; otherwise 0 */
};

enum canary_result {
    CANARY_PASSED,
    CANARY_FAILED,
    CANARY_NO_MEMORY,
    CANARY_IMPOSSIBLE, /* the driver cannot run kernels, which proves nothing about the device */
};

/* A new device starts in HEALTH_CHECKING. */
void health_start(struct health *health, const struct health_policy *policy, int64_t now);
void health_free(struct health *health);

/* Requests a canary now, and allows no job before it has run. Earlier faults still apply. */
void health_recheck(struct health *health, int64_t now);
/* Forgets all faults and then rechecks. Call it when an operator has resumed the device. */
void health_clear_faults(struct health *health, int64_t now);
void health_quarantine(struct health *health, const char *reason, int64_t now);
void health_on_driver_reload(struct health *health);
/* Makes the device unavailable until a reading shows at most limit bytes in use. */
void health_on_leak(struct health *health, int64_t job_id, int64_t leaked, int64_t limit,
                    int64_t now);

/* Handles a reading of an idle device. Returns false if running a canary would be pointless. */
bool health_on_idle_reading(struct health *health, const struct sensor_reading *reading,
                            int64_t now);
/* Handles a reading while a job uses the device. Only a hardware fault matters then. */
void health_on_job_reading(struct health *health, const struct sensor_reading *reading,
                           int64_t now);
/* Handles a canary's result and its explanation, with a reading taken right after the canary. */
void health_on_canary(struct health *health, enum canary_result result, const char *reason,
                      const struct sensor_reading *reading, int64_t now);
/* A job that succeeds postpones the next canary, and resets the back-off between quarantines. */
void health_on_job_success(struct health *health, int64_t now);
