/*
 * The scheduler. It does no I/O and reads no clock: the caller gives it an event and the time, then
 * acts on farm->effects and calls scheduler_clear_effects().
 */
#pragma once

#include "common/protocol/assignment.h"
#include "common/protocol/sync.h"
#include "server/scheduler/state/entities.h"

/* What the events since the last scheduler_clear_effects() have left to do. */
struct scheduler_effects {
    /* To be saved, all in one transaction. */
    struct vec hosts;
    struct vec devices;
    struct vec runs;
    struct vec jobs;
    struct vec attempts;
    struct vec events; /* of struct device_event */
    /* Hosts whose polls are to be answered once that is on disk. */
    struct vec hosts_to_notify;
};

struct scheduler {
    int64_t lease;
    struct digest secret; /* attempt tokens derive from it */
    struct scheduler_effects effects;

    int64_t last_id; /* of runs and jobs alike */
    int64_t last_attempt_id;
    struct vec hosts; /* a host's or device's id is its position plus one */
    struct vec devices;
    struct map hosts_by_name;
    struct map offers; /* by name */
    struct map projects;
    struct map runs;     /* by id; not done */
    struct map jobs;     /* by id; of those runs */
    struct map attempts; /* by id; not closed */
    struct heap leases;
    struct heap expiries;
    struct heap holds; /* of struct admin_state */

    /* The index of waiting jobs: see queue_index.h. */
    struct map pools;
    struct heap unused_pools;
    struct vec ready_groups;
    struct vec reservers;  /* jobs; see gangs.h */
    int64_t dispatched_at; /* on the steady clock */
    int64_t service_clock;
    int64_t pool_uses;
    int64_t fleet_revision;
};

struct scheduler *scheduler_open(int64_t lease, const struct digest *secret);
void scheduler_close(struct scheduler *scheduler);

/* Frees the runs that are done and the attempts that are closed. */
void scheduler_clear_effects(struct scheduler *scheduler);

/* NULL if it is not in memory. */
struct host *scheduler_host(const struct scheduler *scheduler, int64_t id);
struct device *scheduler_device(const struct scheduler *scheduler, int64_t id);
struct run *scheduler_run(const struct scheduler *scheduler, int64_t id);
struct job *scheduler_job(const struct scheduler *scheduler, int64_t id);
struct attempt *scheduler_attempt(const struct scheduler *scheduler, int64_t id);

/* ---- Events from users ---- */

/* Takes spec over if it returns a run. */
struct run *scheduler_submit(struct scheduler *scheduler, struct run_spec *spec, struct instant now,
                        struct error *error);
/* The same for the jobs that did not pass in a finished run. old is from query_run_as_stored. */
struct run *scheduler_retry(struct scheduler *scheduler, struct run_spec *spec, const json_t *old,
                       struct instant now, struct error *error);
/* The same for one finished job, whatever its verdict. old is from query_job_as_stored. */
struct run *scheduler_retry_job(struct scheduler *scheduler, struct run_spec *spec, const json_t *old,
                           struct instant now, struct error *error);
/* What a submission would make, {"jobs", "left_out"}, for the caller to release; or NULL. */
json_t *scheduler_dry_run(struct scheduler *scheduler, const struct run_spec *spec, struct error *error);
/* A project's share of the devices, against others' weights. It is 1 unless set. */
void scheduler_set_weight(struct scheduler *scheduler, const char *project, int64_t weight);
void scheduler_cancel(struct scheduler *scheduler, struct run *run, struct instant now);

struct admin_request {
    enum admin_kind kind;
    const char *note;
    int64_t duration; /* of a hold */
    const char *by;
};

/* order is a device's or a host's. */
bool scheduler_set_admin_state(struct scheduler *scheduler, struct admin_state *order, const struct admin_request *request,
                     struct instant now, struct error *error);

/* Has the host's agent finish its jobs and stop. It is not saved, and binds no later start. */
bool scheduler_dismiss(struct scheduler *scheduler, struct host *host, struct instant now, struct error *error);

/* ---- Events from agents ---- */

/* The host of that name, new or known. Fails while another agent is connected under it. */
struct host *scheduler_enroll(struct scheduler *scheduler, const char *name, struct error *error);

enum sync_result {
    SYNC_ACCEPTED,
    SYNC_STALE,    /* a newer poll has overtaken it */
    SYNC_REPLACED, /* a later start of the agent, or a clone, has taken the host over */
};
enum sync_result scheduler_sync(struct scheduler *scheduler, struct host *host, const struct legacy_sync_poll *poll,
                           struct instant now);
/* The agent's connection broke. It gets no new work, and keeps what it has until its lease ends. */
void scheduler_disconnect(struct scheduler *scheduler, struct host *host, struct instant now);
/* The reply to the host's poll, for the caller to release. Clears host->needs_reply. */
json_t *scheduler_desired_state(struct host *host);

/*
 * Closes an attempt. Leaves in results those that are to be stored, which is none for an attempt
 * that was abandoned or met a lab fault.
 */
void scheduler_finish(struct scheduler *scheduler, struct attempt *attempt, const struct outcome *outcome,
                 struct results *results, struct instant now);

/* ---- Time ---- */

/* When scheduler_tick() next has something to do, on the steady clock; INT64_MAX for never. */
int64_t scheduler_next_deadline(const struct scheduler *scheduler);
void scheduler_tick(struct scheduler *scheduler, struct instant now);

/* ---- Questions ---- */

const char *device_state_name(const struct device *device);
/* Why it is out of service, in a sentence for the caller to free; NULL if it is not. */
char *device_state_reason(const struct device *device);
/* Its own or its host's. */
const struct admin_state *device_state_admin(const struct device *device);
/* Why a queued job waits, in a sentence for the caller to free. */
char *wait_reason_describe(const struct scheduler *scheduler, const struct job *job);
