/*
 * Reservations keep jobs that need several devices from starving.
 *
 * Without them, single-device jobs would take each device as soon as it became free. So when a
 * multi-device job is first in line for a device and the others are busy, it reserves them all and
 * waits for them to drain. A job has at most one reservation, and gives it up if enough devices
 * become free on another host first.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* Reserves a gang around the device. gangs_count_busy() must not be -1 for it. */
void reservations_reserve(struct scheduler *scheduler, struct job *job, struct device *device);
/* Does nothing if the job has no reservation. */
void reservations_release(struct scheduler *scheduler, struct job *job);
/* Returns a job whose reserved devices are all ready, or NULL. Drops unusable reservations. */
struct job *reservations_find_ready(struct scheduler *scheduler);
