/*
 * Looks after one compute device: reads its sensor and runs its canary when health.h says so,
 * and sees each attempt in and out.
 *
 *     IDLE ◀──▶ LOOKING ──▶ TESTING ──▶ IDLE                        between jobs
 *       │
 *       └──▶ ADMITTING ──▶ WATCHING ──▶ SETTLING ──▶ CONFIRMING ──▶ IDLE
 *            is it fit?    peak, use    is its       a canary, if the
 *                                       memory back? job went badly
 */
#pragma once

#include <uv.h>

#include "agent/health/health.h"
#include "agent/os/helper_programs.h"
#include "common/os/loop.h"
#include "common/protocol/outcome.h"

/* What all wards share. It must outlast them. */
struct ward_settings {
    uv_loop_t *loop;
    const struct helper_programs *helpers;
    char *folder;       /* for canaries to work in */
    char *chart_folder; /* for what must outlast a restart */
    struct health_policy policy;
    int64_t canary_timeout;
    int64_t settle; /* how long memory may take to come back after a job */
    bool leaving;   /* the agent is stopping, and waits for no canary */
    void (*changed)(enum health_state state, void *context);
    void *context;
};

struct device_monitor;

/* device is from the inventory. It is left alone until ward_obey() shows that it has no order. */
struct device_monitor *ward_open(const struct ward_settings *settings, json_t *device);
void ward_close(struct device_monitor *ward);
const char *ward_key(const struct device_monitor *ward);

/* Takes the device as a later inventory has it. If that differs, it is checked again. */
void ward_update(struct device_monitor *ward, json_t *device);
/* Takes the server's {"resting", "resumes"} for it, or NULL. */
void ward_obey(struct device_monitor *ward, const json_t *orders);
/* Its health as a poll gives it, for the caller to release. */
json_t *ward_describe(const struct device_monitor *ward);
bool ward_is_occupied(const struct device_monitor *ward);

/*
 * An attempt's stay. Each callback comes later, and none after ward_leave(). The stay is over after
 * a refusal, which is a sentence, and after the discharge.
 */
typedef void ward_admitted(const char *refusal, void *context);

struct ward_guest {
    int64_t job_id;
    ward_admitted *admitted;
    loop_callback *alarmed; /* again and again, while it runs on a device that has been fenced */
    loop_callback *discharged;
    void *context;
};

/* The ward must not be occupied. */
void ward_admit(struct device_monitor *ward, const struct ward_guest *guest);
/* Into a ward just opened, for an attempt that began under an earlier start of the agent. */
void ward_readmit(struct device_monitor *ward, const struct ward_guest *guest);
/* After the attempt's processes have gone. Adds to outcome->device, which must last until then. */
void ward_discharge(struct device_monitor *ward, struct outcome *outcome);
void ward_leave(struct device_monitor *ward);
