/*
 * A farm on a simulated clock, for tests that read as stories. Each event adds what came of it to a
 * trace, which sim_expect() compares:
 *
 *     2 on a/g0       job 2 started on the device g0 of the host a
 *     2 lost          its attempt met a lab fault
 *     2 passed        it ended with that verdict
 *     run 1 passed    so did its run
 *
 * Devices and suites are written in YAML. Unless it says otherwise, a device is a GPU of model A
 * with driver 1 and one slot. There is one simulation at a time.
 */
#pragma once

#include "common/util/units.h"
#include "server/scheduler/scheduler.h"
#include "tests/unit/check.h"

#define SIM_LEASE MINUTE

/* As setup and teardown. */
int sim_open(void **state);
int sim_close(void **state);

struct scheduler *sim_scheduler(void);
struct host *sim_host(const char *name);
struct instant sim_now(void);

/* The host's agent reports an inventory, "g0: {}, g1: {model: B}", and holds nothing. */
void sim_join(const char *host, const char *devices);
void sim_join_serial(const char *host, const char *devices);
/* The host's agent polls, holding nothing, or the job's last attempt there. */
void sim_poll(const char *host);
void sim_poll_holding(const char *host, int64_t job, enum attempt_phase state);
/* The same with the health of its devices, "g0: {state: sick, reason: Why.}". */
void sim_poll_health(const char *host, const char *health);
/* The same with its finishing, one_job and time_left. */
void sim_poll_lifetime(const char *host, struct sync_poll poll);
/* A poll that is not the next in order. */
enum sync_result sim_poll_as(const char *host, const char *start, int64_t sequence);
/* The host's agent stops, holding nothing. */
void sim_leave(const char *host);
void sim_disconnect(const char *host);

/* A run of one suite with these settings, "each: device, shards: 2". */
void sim_submit(const char *settings);
void sim_submit_for(const char *project, const char *settings);
/* A whole job file. Returns NULL, or why it was refused. */
const char *sim_submit_file(const char *text);
void sim_cancel(int64_t run);
/* To a device, or with 0 to the host; a hold is for an hour. Returns NULL, or why it was refused.
 */
const char *sim_set_admin_state(const char *host, int64_t device, enum admin_kind kind);

/* The job's last attempt ends. Returns how many test results are to be stored. */
size_t sim_finish(int64_t job, struct outcome outcome);
void sim_pass(int64_t job);
/* Time passes, and no agent polls. */
void sim_wait(int64_t duration);

/* Compares the trace since the last call, whose entries are joined by "; ". */
void sim_expect(const char *trace);
/* Why the job waits, or why it ended. */
void sim_expect_reason(int64_t job, const char *reason);
void sim_expect_state(int64_t device, const char *state);
/* Compares the devices' events since the last call: "1 added; 1 driver (driver: 1 to 2)". */
void sim_expect_history(const char *history);
