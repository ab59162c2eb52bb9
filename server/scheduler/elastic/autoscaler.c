#include "server/scheduler/elastic/autoscaler.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/backoff.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/elastic/ephemeral_hosts.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/runs/dispatch.h"
#include "server/scheduler/state/device_state.h"

#define LONGEST_BACKOFF_POLLS 128
#define FAST_POLL (2 * SECOND)
#define FAST_POLL_DURATION (10 * SECOND)
/* How long the agent of a running allocation may be silent, in addition to a lease. */
#define SILENCE_LIMIT (5 * MINUTE)

/* These are from squeue(1). A job in any other state may still run. */
static const char *const FINAL_STATES[] = {
    "BOOT_FAIL",     "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL",
    "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",   "TIMEOUT",  NULL,
};

/* ---- Start-up and shutdown ---- */

bool autoscaler_add_pool(struct autoscaler *autoscaler, const char *name,
                         const struct allocation_spec *spec, int64_t cap, struct instant now,
                         struct error *error)
{
    struct elastic_pool *pool = elastic_pool_declare(autoscaler->scheduler, name, spec, now, error);
    if (!pool)
        return false;
    struct pool_scaler *scaler = mem_alloc(sizeof(*scaler));
    *scaler = (struct pool_scaler){.pool = pool, .cap = cap, .retry_at = now.steady};
    vec_push(&autoscaler->scalers, scaler);
    return true;
}

static struct pool_scaler *find_scaler(const struct autoscaler *autoscaler, const char *pool)
{
    for (size_t i = 0; i < autoscaler->scalers.count; i++) {
        struct pool_scaler *scaler = autoscaler->scalers.items[i];
        if (text_equal(scaler->pool->name, pool))
            return scaler;
    }
    return NULL;
}

static struct allocation *add_allocation(struct pool_scaler *scaler, const char *ticket,
                                         struct instant now)
{
    struct allocation *allocation = mem_alloc(sizeof(*allocation));
    *allocation = (struct allocation){scaler, mem_strdup(ticket), .last_seen_at = now.steady};
    vec_push(&scaler->allocations, allocation);
    return allocation;
}

bool autoscaler_restore(struct autoscaler *autoscaler, const char *pool, const char *ticket,
                        struct host *host, struct instant now)
{
    struct pool_scaler *scaler = find_scaler(autoscaler, pool);
    if (!scaler)
        return false;
    struct allocation *allocation = add_allocation(scaler, ticket, now);
    allocation->host = host;
    /* Its verdicts from before the restart are unknown, so its end does not count as a failure. */
    allocation->failure_counted = host != NULL;
    if (host)
        host->allocated = true;
    return true;
}

void autoscaler_start(struct autoscaler *autoscaler, struct instant now)
{
    struct scheduler *scheduler = autoscaler->scheduler;
    autoscaler->listed_at = now.steady - autoscaler->poll;
    elastic_pool_withdraw_undeclared(scheduler);
    for (size_t i = 0; i < scheduler->hosts.count; i++) {
        struct host *host = scheduler->hosts.items[i];
        if (host->node && !host->allocated && host->inventory_digest)
            ephemeral_hosts_release(scheduler, host,
                                    "The server no longer has its Slurm allocation.", now);
    }
}

static void free_allocations(struct vec *allocations)
{
    for (struct allocation *allocation; (allocation = vec_pop(allocations));) {
        free(allocation->ticket);
        free(allocation->state);
        free(allocation->reason);
        free(allocation);
    }
    vec_free(allocations);
}

void autoscaler_clear_effects(struct autoscaler *autoscaler)
{
    free_allocations(&autoscaler->ended);
    strings_free(&autoscaler->warnings);
}

void autoscaler_free(struct autoscaler *autoscaler)
{
    autoscaler_clear_effects(autoscaler);
    for (struct pool_scaler *scaler; (scaler = vec_pop(&autoscaler->scalers));) {
        free_allocations(&scaler->allocations);
        free(scaler->error);
        free(scaler);
    }
    vec_free(&autoscaler->scalers);
}

char *autoscaler_job_name(const struct allocation *allocation)
{
    return mem_printf("ci-farm-%s-%s", allocation->scaler->pool->name, allocation->ticket);
}

/* ---- Failures ---- */

static void record_error(struct autoscaler *autoscaler, struct pool_scaler *scaler,
                         const char *text, struct instant now)
{
    if (!text_equal(scaler->error, text))
        strings_take(&autoscaler->warnings, mem_printf("pool %s: %s", scaler->pool->name, text));
    mem_replace(&scaler->error, text);
    scaler->error_at = now.wall;
}

/* Frees text. Allocations that fail at the same time lengthen the back-off only once. */
static void count_failure(struct autoscaler *autoscaler, struct allocation *allocation, char *text,
                          struct instant now)
{
    struct pool_scaler *scaler = allocation->scaler;
    allocation->failure_counted = true;
    record_error(autoscaler, scaler, text, now);
    free(text);
    if (now.steady < scaler->retry_at)
        return;
    int64_t delay = backoff_delay(2 * autoscaler->poll, LONGEST_BACKOFF_POLLS * autoscaler->poll,
                                  scaler->failures++);
    scaler->retry_at = now.steady + delay;
    TRACE(autoscaler->scheduler, "pool %s backs off for %s: %s", scaler->pool->name,
          units_duration(delay).text, scaler->error);
}

static char *describe_with_log(const struct autoscaler *autoscaler,
                               const struct allocation *allocation, const char *what)
{
    char *name = autoscaler_job_name(allocation);
    char *text = mem_printf("Slurm job %" PRId64 " %s; see %s/%s.log", allocation->job_id, what,
                            autoscaler->log_dir, name);
    free(name);
    return text;
}

static char *describe_idle_allocation(const struct allocation *allocation)
{
    const struct vec *devices = &allocation->host->devices;
    char *reason = NULL;
    for (size_t i = 0; !reason && i < devices->count; i++) {
        const struct device *device = devices->items[i];
        if (!device->missing)
            reason = device_state_reason(device);
    }
    char *text = mem_printf("Slurm job %" PRId64 " on %s could take none of the waiting jobs; %s",
                            allocation->job_id, allocation->host->node,
                            reason ? reason : "compare its devices with their selectors");
    free(reason);
    return text;
}

/* ---- Agents ---- */

static bool has_checked_devices(const struct host *host)
{
    for (size_t i = 0; i < host->devices.count; i++) {
        const struct device *device = host->devices.items[i];
        if (device->checking && !device->missing && !device_state_admin(device)->kind)
            return false;
    }
    return host->online;
}

static void update_from_agent(struct autoscaler *autoscaler, struct allocation *allocation,
                              struct instant now)
{
    struct pool_scaler *scaler = allocation->scaler;
    const struct host *host = allocation->host;
    bool is_ready = host->verdict_count || host->attempts.count || host->lifetime.finishing ||
                    has_checked_devices(host);
    if (!host->online && (allocation->online || (is_ready && !allocation->became_ready)))
        autoscaler->fast_poll_until = now.steady + FAST_POLL_DURATION;
    allocation->online = host->online;
    allocation->became_ready |= is_ready;
    if (host->online)
        allocation->last_seen_at = now.steady;
    if (host->online && !host->lifetime.finishing)
        allocation->took_no_job =
            allocation->became_ready && scaler->wanted && !host->attempts.count;

    if (host->verdict_count && !allocation->has_verdict) {
        allocation->has_verdict = true;
        scaler->failures = 0;
        scaler->retry_at = now.steady;
    }
    if (host->refusal && !allocation->failure_counted)
        count_failure(autoscaler, allocation,
                      mem_printf("Slurm job %" PRId64 " on %s %s", allocation->job_id, host->node,
                                 host->refusal),
                      now);
}

struct allocation *autoscaler_find(const struct autoscaler *autoscaler, const char *pool,
                                   const char *ticket)
{
    const struct pool_scaler *scaler = find_scaler(autoscaler, pool);
    for (size_t i = 0; scaler && i < scaler->allocations.count; i++) {
        struct allocation *allocation = scaler->allocations.items[i];
        if (text_equal(allocation->ticket, ticket))
            return allocation;
    }
    return NULL;
}

struct host *autoscaler_enroll(struct autoscaler *autoscaler, struct allocation *allocation,
                               const char *node, struct error *error)
{
    if (!allocation->host)
        allocation->host =
            ephemeral_hosts_admit(autoscaler->scheduler, allocation->scaler->pool, node, error);
    if (!allocation->host || !allocation->host->online)
        return allocation->host;
    error_set(error, ERROR_CONFLICT,
              "this allocation's agent is connected already; start no other");
    return NULL;
}

/* ---- Actions ---- */

static bool has_state(const struct allocation *allocation, const char *state)
{
    return text_equal(allocation->state, state);
}

/* Whether the allocation's devices are not available yet, but are expected to become so. */
static bool is_starting(const struct allocation *allocation)
{
    return !allocation->became_ready && !allocation->cancelling &&
           !has_state(allocation, "COMPLETING");
}

/* Returns an allocation that Slurm lists as running but whose agent is silent, or NULL. */
static struct allocation *find_silent(const struct autoscaler *autoscaler,
                                      const struct pool_scaler *scaler, struct instant now)
{
    for (size_t i = 0; !autoscaler->listing_failed && i < scaler->allocations.count; i++) {
        struct allocation *allocation = scaler->allocations.items[i];
        if (has_state(allocation, "RUNNING") && !allocation->cancelling &&
            now.steady - allocation->last_seen_at > autoscaler->scheduler->lease + SILENCE_LIMIT)
            return allocation;
    }
    return NULL;
}

/* Returns the newest pending allocation, which has the least queue priority to lose, or NULL. */
static struct allocation *find_pending(const struct pool_scaler *scaler)
{
    for (size_t i = scaler->allocations.count; i-- > 0;) {
        struct allocation *allocation = scaler->allocations.items[i];
        if (has_state(allocation, "PENDING") && !allocation->host && !allocation->cancelling)
            return allocation;
    }
    return NULL;
}

static int64_t count_starting(const struct pool_scaler *scaler)
{
    int64_t count = 0;
    for (size_t i = 0; i < scaler->allocations.count; i++)
        count += is_starting(scaler->allocations.items[i]);
    return count;
}

static struct slurm_action choose_action(struct autoscaler *autoscaler, struct pool_scaler *scaler,
                                         const char *ticket, struct instant now)
{
    struct allocation *silent = find_silent(autoscaler, scaler, now);
    if (silent && !silent->failure_counted)
        count_failure(autoscaler, silent,
                      describe_with_log(autoscaler, silent, "runs, but its agent is silent"), now);
    if (silent) {
        TRACE(autoscaler->scheduler, "pool %s cancels Slurm job %" PRId64 ": its agent is silent",
              scaler->pool->name, silent->job_id);
        return (struct slurm_action){SLURM_ACTION_CANCEL, silent};
    }

    int64_t starting = count_starting(scaler);
    int64_t headroom = scaler->cap - (int64_t)scaler->allocations.count;
    struct allocation *pending = find_pending(scaler);
    if (pending && starting > scaler->wanted) {
        TRACE(autoscaler->scheduler,
              "pool %s cancels Slurm job %" PRId64 ": %" PRId64 " wanted, %" PRId64 " on the way",
              scaler->pool->name, pending->job_id, scaler->wanted, starting);
        return (struct slurm_action){SLURM_ACTION_CANCEL_PENDING, pending};
    }
    /* After a failure, only one allocation at a time tests whether the pool works again. */
    if (starting < scaler->wanted && headroom > 0 && !autoscaler->listing_failed &&
        now.steady >= scaler->retry_at && !(scaler->failures && starting)) {
        TRACE(autoscaler->scheduler,
              "pool %s submits an allocation: %" PRId64 " wanted, %" PRId64
              " on the way, room for %" PRId64,
              scaler->pool->name, scaler->wanted, starting, headroom);
        return (struct slurm_action){SLURM_ACTION_SUBMIT, add_allocation(scaler, ticket, now)};
    }
    return (struct slurm_action){SLURM_ACTION_NONE};
}

/* Any user can read this status, so it leaves out the error itself, which only admins may see. */
static char *describe_scaler(const struct autoscaler *autoscaler, const struct pool_scaler *scaler,
                             struct instant now)
{
    const char *name = scaler->pool->name;
    const struct allocation *pending = find_pending(scaler);
    if (autoscaler->listing_failed || now.steady < scaler->retry_at)
        return mem_printf("The Slurm pool %s has failed, and will be tried again; "
                          "'ci-farm pools' says why.",
                          name);
    if (pending && pending->reason)
        return mem_printf("An allocation of the Slurm pool %s is pending (%s).", name,
                          pending->reason);
    if (!count_starting(scaler) && (int64_t)scaler->allocations.count >= scaler->cap)
        return mem_printf("The Slurm pool %s has all the allocations that it may: %" PRId64 ".",
                          name, scaler->cap);
    return NULL;
}

static void update_scaler(struct autoscaler *autoscaler, struct pool_scaler *scaler,
                          struct instant now)
{
    bool out_of_service = device_state_admin(placeholder_of_pool(scaler->pool))->kind != ADMIN_NONE;
    scaler->wanted = elastic_pool_demand(scaler->pool);
    for (size_t i = 0; i < scaler->allocations.count; i++) {
        struct allocation *allocation = scaler->allocations.items[i];
        if (!allocation->host)
            continue;
        update_from_agent(autoscaler, allocation, now);
        if (out_of_service && allocation->host->online && !allocation->host->lifetime.finishing) {
            fleet_dismiss_agent(autoscaler->scheduler, allocation->host);
            dispatch_jobs(autoscaler->scheduler, now);
        }
    }
    char *status = describe_scaler(autoscaler, scaler, now);
    if (status && !text_equal(status, scaler->pool->status))
        TRACE(autoscaler->scheduler, "pool %s waits: %s", scaler->pool->name, status);
    free(scaler->pool->status);
    scaler->pool->status = status;
}

struct slurm_action autoscaler_next(struct autoscaler *autoscaler, const char *ticket,
                                    struct instant now)
{
    bool needs_listing = autoscaler->listing_failed;
    for (size_t i = 0; i < autoscaler->scalers.count; i++) {
        struct pool_scaler *scaler = autoscaler->scalers.items[i];
        update_scaler(autoscaler, scaler, now);
        needs_listing |= scaler->allocations.count > 0;
    }
    bool polls_fast = now.steady < autoscaler->fast_poll_until && autoscaler->poll > FAST_POLL;
    if (needs_listing &&
        now.steady - autoscaler->listed_at >= (polls_fast ? FAST_POLL : autoscaler->poll))
        return (struct slurm_action){SLURM_ACTION_LIST};

    struct slurm_action action = {SLURM_ACTION_NONE};
    for (size_t i = 0; !action.kind && i < autoscaler->scalers.count; i++)
        action = choose_action(autoscaler, autoscaler->scalers.items[i], ticket, now);
    return action;
}

/* ---- Results of actions ---- */

void autoscaler_submitted(struct autoscaler *autoscaler, struct allocation *allocation,
                          int64_t job_id, const char *failure, struct instant now)
{
    autoscaler->fast_poll_until = now.steady + FAST_POLL_DURATION;
    if (failure) {
        count_failure(autoscaler, allocation, mem_strdup(failure), now);
        return;
    }
    allocation->job_id = job_id;
    mem_replace(&allocation->state, "PENDING");
}

void autoscaler_cancelled(struct autoscaler *autoscaler, struct allocation *allocation,
                          const char *failure, struct instant now)
{
    allocation->cancelling = true;
    if (failure)
        record_error(autoscaler, allocation->scaler, failure, now);
    else
        autoscaler->fast_poll_until = now.steady + FAST_POLL_DURATION;
}

/* state is NULL if Slurm has forgotten the job, or never had it. */
static void end_allocation(struct autoscaler *autoscaler, struct allocation *allocation,
                           const char *state, struct instant now)
{
    struct host *host = allocation->host;
    if (host)
        update_from_agent(autoscaler, allocation, now);
    /* If its state was never known, what it did before a server restart is not known either. */
    bool is_exempt = allocation->failure_counted || allocation->has_verdict ||
                     allocation->cancelling || !allocation->state;
    bool failed = !allocation->became_ready || (state && !text_equal(state, "COMPLETED"));
    char *ending = mem_printf("ended%s%s%s", state ? " as " : "", state ? state : "",
                              host ? "" : " before its agent joined");
    if (!is_exempt && failed)
        count_failure(autoscaler, allocation, describe_with_log(autoscaler, allocation, ending),
                      now);
    else if (!is_exempt && host && allocation->took_no_job)
        count_failure(autoscaler, allocation, describe_idle_allocation(allocation), now);

    char *reason = mem_printf("Its Slurm job, %" PRId64 ", %s.", allocation->job_id, ending);
    if (host)
        ephemeral_hosts_release(autoscaler->scheduler, host, reason, now);
    free(reason);
    free(ending);
    vec_remove(&allocation->scaler->allocations, allocation);
    vec_push(&autoscaler->ended, allocation);
}

static void apply_listing(struct autoscaler *autoscaler, struct allocation *allocation,
                          const struct map *jobs, struct instant now)
{
    char *name = autoscaler_job_name(allocation);
    const struct slurm_job *job = map_get(jobs, name);
    const char *state = job ? job->state : NULL;
    free(name);
    if (job)
        allocation->job_id = job->id;
    if (!state || text_index(FINAL_STATES, state) >= 0) {
        end_allocation(autoscaler, allocation, state, now);
        return;
    }
    if (!has_state(allocation, "RUNNING"))
        allocation->last_seen_at = now.steady;
    mem_replace(&allocation->state, state);
    mem_replace(&allocation->reason, has_state(allocation, "PENDING") ? job->reason : NULL);
    allocation->cancelling &= has_state(allocation, "COMPLETING");
}

void autoscaler_listed(struct autoscaler *autoscaler, const struct map *jobs, const char *failure,
                       struct instant now)
{
    autoscaler->listed_at = now.steady;
    autoscaler->listing_failed = failure != NULL;
    for (size_t i = 0; i < autoscaler->scalers.count; i++) {
        struct pool_scaler *scaler = autoscaler->scalers.items[i];
        if (failure)
            record_error(autoscaler, scaler, failure, now);
        for (size_t j = scaler->allocations.count; !failure && j-- > 0;)
            apply_listing(autoscaler, scaler->allocations.items[j], jobs, now);
    }
}
