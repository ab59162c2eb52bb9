/*
 * Stores the part of one device's health that must survive a restart of the agent. The file is
 * ignored after a reboot, because a reboot frees memory, ends stuck processes and resets the card.
 */
#pragma once

#include "agent/health/health.h"
#include "agent/health/usage.h"

/* What the monitor needs besides struct health to decide when a device can return to service. */
struct recovery_state {
    int unkillable_pgid;   /* a process group that survived SIGKILL, or 0 */
    int64_t resume_count;  /* how many times an operator resumed the device; -1 if unknown */
    char *driver_instance; /* changes when the driver is reloaded; may be NULL */
};

struct health_state_file;

/* Reads the file of the device with that key, if dir has one from this boot. */
struct health_state_file *health_state_file_open(const char *dir, const char *key);
void health_state_file_close(struct health_state_file *file);

/* Only an unavailable or quarantined device has anything to save. Writes only after a change. */
void health_state_file_save(struct health_state_file *file, const struct health *health,
                            const struct recovery_state *recovery);
/* Call this after health_start(). It changes nothing if no valid state was saved. */
void health_state_file_restore(const struct health_state_file *file, struct health *health,
                               struct recovery_state *recovery);

/* The baseline is kept until the next job's, because a restart may end an attempt a second time. */
void health_state_file_save_baseline(struct health_state_file *file, int64_t job_id,
                                     const struct usage *usage);
/* Changes nothing if the saved baseline belongs to another job. */
void health_state_file_restore_baseline(const struct health_state_file *file, int64_t job_id,
                                        struct usage *usage);

/* Returns NULL if the device is neither unavailable nor quarantined. */
json_t *health_state_to_json(const struct health *health);
/* Returns false if json is NULL or damaged. */
bool health_state_from_json(struct health *health, const json_t *json);
