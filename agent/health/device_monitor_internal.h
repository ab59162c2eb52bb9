/*
 * Within agent/health: the inside of a ward. device_monitor.c looks after the device between jobs,
 * and job_monitor.c while an attempt has it.
 */
#pragma once

#include "agent/health/device_monitor.h"
#include "agent/health/health_state_file.h"
#include "agent/health/sensor_process.h"
#include "agent/health/usage.h"

/* See device_monitor.h. From ADMITTING on, they are the stay's. */
enum activity { IDLE, LOOKING, TESTING, ADMITTING, WATCHING, SETTLING, CONFIRMING };

struct stay {
    struct ward_guest guest; /* its job_id is 0 while the ward is empty */
    struct outcome *outcome; /* once its processes have gone */
    struct usage usage;
    int64_t settle_by;
};

struct device_monitor {
    const struct ward_settings *settings;
    json_t *device;
    struct chart *chart;
    struct health health;
    int stuck_group;   /* processes that outlasted SIGKILL */
    char *driver_load; /* differs once the driver has been reloaded */
    bool resting;      /* under an order, or the server has yet to say */
    int64_t resumes;   /* -1 while unknown */

    enum health_state told_state;
    char *told_reason;
    bool told_sensor_problem;

    enum activity activity;
    struct timer *timer; /* for the next reading */
    struct sensor *sensor;
    bool sensor_outdated; /* it is of the driver before */
    json_t *readings;     /* the latest */
    struct process *canary;
    enum canary_result canary_result; /* until the reading that follows it */
    char *canary_reason;
    struct stay stay;
};

void ward_ask_sensor(struct device_monitor *ward, enum activity activity);
void ward_start_canary(struct device_monitor *ward, enum activity activity);
/* Returns whether there are processes that are stuck in the driver. */
bool ward_fence_if_stuck(struct device_monitor *ward);
/* Saves, logs and reports what is new of its health. */
void ward_tell_changes(struct device_monitor *ward);
/* Ends what the ward was doing, and turns to the attempt that waited for that, if any. */
void ward_go_idle(struct device_monitor *ward);

/* In CONFIRMING, it is the reading after the canary, whose result has been taken. */
void stay_take_reading(struct device_monitor *ward, const json_t *reading);
