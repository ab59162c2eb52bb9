/*
 * The scheduler. It does no I/O and reads no clock: the caller gives it an event and the time, then
 * acts on farm->effects and calls farm_clear_effects().
 */
#pragma once

#include "common/protocol/assignment.h"
#include "common/protocol/sync.h"
#include "server/scheduler/entities.h"

/* What the events since the last farm_clear_effects() have left to do. */
struct farm_effects {
    /* To be saved, all in one transaction. */
    struct vec hosts;
    struct vec devices;
    struct vec runs;
    struct vec jobs;
    struct vec attempts;
    struct vec events; /* of struct device_event */
    /* Hosts whose polls are to be answered once that is on disk. */
    struct vec news;
};

struct farm {
    int64_t lease;
    struct digest secret; /* attempt tokens derive from it */
    struct farm_effects effects;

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
    struct heap holds; /* of struct order */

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

struct farm *farm_open(int64_t lease, const struct digest *secret);
void farm_close(struct farm *farm);

/* Frees the runs that are done and the attempts that are closed. */
void farm_clear_effects(struct farm *farm);

/* NULL if it is not in memory. */
struct host *farm_host(const struct farm *farm, int64_t id);
struct device *farm_device(const struct farm *farm, int64_t id);
struct run *farm_run(const struct farm *farm, int64_t id);
struct job *farm_job(const struct farm *farm, int64_t id);
struct attempt *farm_attempt(const struct farm *farm, int64_t id);

/* ---- Events from users ---- */

/* Takes spec over if it returns a run. */
struct run *farm_submit(struct farm *farm, struct run_spec *spec, struct instant now,
                        struct error *error);
/* The same for the jobs that did not pass in a finished run. old is from query_run_as_stored. */
struct run *farm_retry(struct farm *farm, struct run_spec *spec, const json_t *old,
                       struct instant now, struct error *error);
/* The same for one finished job, whatever its verdict. old is from query_job_as_stored. */
struct run *farm_retry_job(struct farm *farm, struct run_spec *spec, const json_t *old,
                           struct instant now, struct error *error);
/* What a submission would make, {"jobs", "left_out"}, for the caller to release; or NULL. */
json_t *farm_dry_run(struct farm *farm, const struct run_spec *spec, struct error *error);
/* A project's share of the devices, against others' weights. It is 1 unless set. */
void farm_set_weight(struct farm *farm, const char *project, int64_t weight);
void farm_cancel(struct farm *farm, struct run *run, struct instant now);

struct order_request {
    enum order_kind kind;
    const char *note;
    int64_t duration; /* of a hold */
    const char *by;
};

/* order is a device's or a host's. */
bool farm_give_order(struct farm *farm, struct order *order, const struct order_request *request,
                     struct instant now, struct error *error);

/* Has the host's agent finish its jobs and stop. It is not saved, and binds no later start. */
bool farm_dismiss(struct farm *farm, struct host *host, struct instant now, struct error *error);

/* ---- Events from agents ---- */

/* The host of that name, new or known. Fails while another agent is connected under it. */
struct host *farm_enrol(struct farm *farm, const char *name, struct error *error);

enum sync_result {
    SYNC_ACCEPTED,
    SYNC_STALE,    /* a newer poll has overtaken it */
    SYNC_REPLACED, /* a later start of the agent, or a clone, has taken the host over */
};
enum sync_result farm_sync(struct farm *farm, struct host *host, const struct legacy_sync_poll *poll,
                           struct instant now);
/* The agent's connection broke. It gets no new work, and keeps what it has until its lease ends. */
void farm_disconnect(struct farm *farm, struct host *host, struct instant now);
/* The reply to the host's poll, for the caller to release. Clears host->has_news. */
json_t *farm_desired_state(struct host *host);

/*
 * Closes an attempt. Leaves in results those that are to be stored, which is none for an attempt
 * that was abandoned or met a lab fault.
 */
void farm_finish(struct farm *farm, struct attempt *attempt, const struct outcome *outcome,
                 struct results *results, struct instant now);

/* ---- Time ---- */

/* When farm_tick() next has something to do, on the steady clock; INT64_MAX for never. */
int64_t farm_next_deadline(const struct farm *farm);
void farm_tick(struct farm *farm, struct instant now);

/* ---- Questions ---- */

const char *farm_device_state(const struct device *device);
/* Why it is out of service, in a sentence for the caller to free; NULL if it is not. */
char *farm_device_reason(const struct device *device);
/* Its own or its host's. */
const struct order *farm_device_order(const struct device *device);
/* Why a queued job waits, in a sentence for the caller to free. */
char *farm_waiting_reason(const struct farm *farm, const struct job *job);
