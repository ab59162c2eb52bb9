#include "server/scheduler/elastic/autoscaler.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/elastic/ephemeral_hosts.h"

#define BACKOFF_DOUBLINGS 6
#define HURRIED_POLL (2 * SECOND)
#define HURRY (10 * SECOND)
/* Beyond a lease, for the agent of an allocation that runs. */
#define SILENCE_LIMIT (5 * MINUTE)

/* From squeue(1). A job in any other state may yet run. */
static const char *const FINAL_STATES[] = {
    "BOOT_FAIL",     "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL",
    "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",   "TIMEOUT",  NULL,
};

/* ---- Lifetime ---- */

bool autoscaler_add_pool(struct autoscaler *autoscaler, const char *name,
                        const struct allocation_spec *terms, int64_t cap, struct instant now,
                        struct error *error)
{
    struct elastic_pool *offer = elastic_pool_declare(autoscaler->scheduler, name, terms, now, error);
    if (!offer)
        return false;
    struct pool_scaler *supply = mem_alloc(sizeof(*supply));
    *supply = (struct pool_scaler){.pool = offer, .cap = cap, .retry_at = now.steady};
    vec_push(&autoscaler->scalers, supply);
    return true;
}

static struct pool_scaler *find_supply(const struct autoscaler *autoscaler, const char *pool)
{
    for (size_t i = 0; i < autoscaler->scalers.count; i++) {
        struct pool_scaler *supply = autoscaler->scalers.items[i];
        if (text_equal(supply->pool->name, pool))
            return supply;
    }
    return NULL;
}

static struct allocation *add_allocation(struct pool_scaler *supply, const char *ticket,
                                         struct instant now)
{
    struct allocation *allocation = mem_alloc(sizeof(*allocation));
    *allocation = (struct allocation){supply, mem_strdup(ticket), .heard_at = now.steady};
    vec_push(&supply->allocations, allocation);
    return allocation;
}

bool autoscaler_restore(struct autoscaler *autoscaler, const char *pool, const char *ticket,
                       struct host *host, struct instant now)
{
    struct pool_scaler *supply = find_supply(autoscaler, pool);
    if (!supply)
        return false;
    struct allocation *allocation = add_allocation(supply, ticket, now);
    allocation->host = host;
    allocation->judged = host != NULL; /* its verdicts so far are forgotten */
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
            ephemeral_hosts_release(scheduler, host, "The server no longer has its Slurm allocation.", now);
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
    for (struct pool_scaler *supply; (supply = vec_pop(&autoscaler->scalers));) {
        free_allocations(&supply->allocations);
        free(supply->error);
        free(supply);
    }
    vec_free(&autoscaler->scalers);
}

char *autoscaler_job_name(const struct allocation *allocation)
{
    return mem_printf("ci-farm-%s-%s", allocation->scaler->pool->name, allocation->ticket);
}

/* ---- Failures ---- */

static void note_error(struct autoscaler *autoscaler, struct pool_scaler *supply, const char *text,
                       struct instant now)
{
    if (!text_equal(supply->error, text))
        strings_take(&autoscaler->warnings, mem_printf("pool %s: %s", supply->pool->name, text));
    mem_replace(&supply->error, text);
    supply->error_at = now.wall;
}

/* Takes text over. Allocations that fail together lengthen the pause once. */
static void fail(struct autoscaler *autoscaler, struct allocation *allocation, char *text,
                 struct instant now)
{
    struct pool_scaler *supply = allocation->scaler;
    allocation->judged = true;
    note_error(autoscaler, supply, text, now);
    free(text);
    if (now.steady < supply->retry_at)
        return;
    int64_t doublings = supply->failures < BACKOFF_DOUBLINGS ? supply->failures : BACKOFF_DOUBLINGS;
    supply->retry_at = now.steady + (2 * autoscaler->poll << doublings);
    supply->failures++;
}

static char *point_to_log(const struct autoscaler *autoscaler, const struct allocation *allocation,
                          const char *what)
{
    char *name = autoscaler_job_name(allocation);
    char *text = mem_printf("Slurm job %" PRId64 " %s; see %s/%s.log", allocation->job_id, what,
                            autoscaler->log_folder, name);
    free(name);
    return text;
}

static char *explain_idleness(const struct allocation *allocation)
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

/* ---- What the agents have done ---- */

static bool has_checked_devices(const struct host *host)
{
    for (size_t i = 0; i < host->devices.count; i++) {
        const struct device *device = host->devices.items[i];
        if (device->checking && !device->missing && !device_state_admin(device)->kind)
            return false;
    }
    return host->online;
}

static void watch_agent(struct autoscaler *autoscaler, struct allocation *allocation,
                        struct instant now)
{
    struct pool_scaler *supply = allocation->scaler;
    const struct host *host = allocation->host;
    bool arrives =
        host->verdicts || host->attempts.count || host->term.finishing || has_checked_devices(host);
    if (!host->online && (allocation->online || (arrives && !allocation->arrived)))
        autoscaler->hurry_until = now.steady + HURRY;
    allocation->online = host->online;
    allocation->arrived |= arrives;
    if (host->online)
        allocation->heard_at = now.steady;
    if (host->online && !host->term.finishing)
        allocation->spurned = allocation->arrived && supply->wanted && !host->attempts.count;

    if (host->verdicts && !allocation->fruitful) {
        allocation->fruitful = true;
        supply->failures = 0;
        supply->retry_at = now.steady;
    }
    if (host->refusal && !allocation->judged)
        fail(autoscaler, allocation,
             mem_printf("Slurm job %" PRId64 " on %s %s", allocation->job_id, host->node,
                        host->refusal),
             now);
}

struct allocation *autoscaler_find(const struct autoscaler *autoscaler, const char *pool,
                                  const char *ticket)
{
    const struct pool_scaler *supply = find_supply(autoscaler, pool);
    for (size_t i = 0; supply && i < supply->allocations.count; i++) {
        struct allocation *allocation = supply->allocations.items[i];
        if (text_equal(allocation->ticket, ticket))
            return allocation;
    }
    return NULL;
}

struct host *autoscaler_enroll(struct autoscaler *autoscaler, struct allocation *allocation,
                             const char *node, struct error *error)
{
    if (!allocation->host)
        allocation->host = ephemeral_hosts_admit(autoscaler->scheduler, allocation->scaler->pool, node, error);
    if (!allocation->host || !allocation->host->online)
        return allocation->host;
    error_set(error, ERROR_CONFLICT,
              "this allocation's agent is connected already; start no other");
    return NULL;
}

/* ---- Errands ---- */

static bool is_in(const struct allocation *allocation, const char *state)
{
    return text_equal(allocation->state, state);
}

static bool is_coming(const struct allocation *allocation)
{
    return !allocation->arrived && !allocation->cancelling && !is_in(allocation, "COMPLETING");
}

/* NULL unless Slurm says that it runs, and its agent has been silent too long. */
static struct allocation *find_silent(const struct autoscaler *autoscaler,
                                      const struct pool_scaler *supply, struct instant now)
{
    for (size_t i = 0; !autoscaler->blind && i < supply->allocations.count; i++) {
        struct allocation *allocation = supply->allocations.items[i];
        if (is_in(allocation, "RUNNING") && !allocation->cancelling &&
            now.steady - allocation->heard_at > autoscaler->scheduler->lease + SILENCE_LIMIT)
            return allocation;
    }
    return NULL;
}

/* The newest, which has the least of Slurm's priority to lose. */
static struct allocation *find_pending(const struct pool_scaler *supply)
{
    for (size_t i = supply->allocations.count; i-- > 0;) {
        struct allocation *allocation = supply->allocations.items[i];
        if (is_in(allocation, "PENDING") && !allocation->host && !allocation->cancelling)
            return allocation;
    }
    return NULL;
}

static int64_t count_coming(const struct pool_scaler *supply)
{
    int64_t count = 0;
    for (size_t i = 0; i < supply->allocations.count; i++)
        count += is_coming(supply->allocations.items[i]);
    return count;
}

static struct slurm_action choose_errand(struct autoscaler *autoscaler, struct pool_scaler *supply,
                                   const char *ticket, struct instant now)
{
    struct allocation *silent = find_silent(autoscaler, supply, now);
    if (silent && !silent->judged)
        fail(autoscaler, silent, point_to_log(autoscaler, silent, "runs, but its agent is silent"),
             now);
    if (silent)
        return (struct slurm_action){SLURM_ACTION_CANCEL, silent};

    int64_t coming = count_coming(supply);
    int64_t room = supply->cap - (int64_t)supply->allocations.count;
    struct allocation *pending = find_pending(supply);
    if (pending && coming > supply->wanted)
        return (struct slurm_action){SLURM_ACTION_CANCEL_PENDING, pending};
    /* After a failure, one at a time tries whether it is mended. */
    if (coming < supply->wanted && room > 0 && !autoscaler->blind &&
        now.steady >= supply->retry_at && !(supply->failures && coming))
        return (struct slurm_action){SLURM_ACTION_SUBMIT, add_allocation(supply, ticket, now)};
    return (struct slurm_action){SLURM_ACTION_NONE};
}

/* Readers see this, and the error itself is for admins. */
static char *describe_supply(const struct autoscaler *autoscaler, const struct pool_scaler *supply,
                             struct instant now)
{
    const char *name = supply->pool->name;
    const struct allocation *pending = find_pending(supply);
    if (autoscaler->blind || now.steady < supply->retry_at)
        return mem_printf("The Slurm pool %s has failed, and will be tried again; "
                          "'ci-farm pools' says why.",
                          name);
    if (pending && pending->reason)
        return mem_printf("An allocation of the Slurm pool %s is pending (%s).", name,
                          pending->reason);
    if (!count_coming(supply) && (int64_t)supply->allocations.count >= supply->cap)
        return mem_printf("The Slurm pool %s has all the allocations that it may: %" PRId64 ".",
                          name, supply->cap);
    return NULL;
}

static void review(struct autoscaler *autoscaler, struct pool_scaler *supply, struct instant now)
{
    bool is_closed = device_state_admin(placeholder_of_pool(supply->pool))->kind != ADMIN_NONE;
    supply->wanted = elastic_pool_demand(supply->pool);
    for (size_t i = 0; i < supply->allocations.count; i++) {
        struct allocation *allocation = supply->allocations.items[i];
        struct error ignored;
        if (!allocation->host)
            continue;
        watch_agent(autoscaler, allocation, now);
        if (is_closed && !allocation->host->term.finishing)
            scheduler_dismiss(autoscaler->scheduler, allocation->host, now, &ignored);
    }
    free(supply->pool->status);
    supply->pool->status = describe_supply(autoscaler, supply, now);
}

struct slurm_action autoscaler_next(struct autoscaler *autoscaler, const char *ticket, struct instant now)
{
    bool is_curious = autoscaler->blind;
    for (size_t i = 0; i < autoscaler->scalers.count; i++) {
        struct pool_scaler *supply = autoscaler->scalers.items[i];
        review(autoscaler, supply, now);
        is_curious |= supply->allocations.count > 0;
    }
    bool hurried = now.steady < autoscaler->hurry_until && autoscaler->poll > HURRIED_POLL;
    if (is_curious &&
        now.steady - autoscaler->listed_at >= (hurried ? HURRIED_POLL : autoscaler->poll))
        return (struct slurm_action){SLURM_ACTION_LIST};

    struct slurm_action errand = {SLURM_ACTION_NONE};
    for (size_t i = 0; !errand.kind && i < autoscaler->scalers.count; i++)
        errand = choose_errand(autoscaler, autoscaler->scalers.items[i], ticket, now);
    return errand;
}

/* ---- How they went ---- */

void autoscaler_submitted(struct autoscaler *autoscaler, struct allocation *allocation, int64_t job_id,
                         const char *failure, struct instant now)
{
    autoscaler->hurry_until = now.steady + HURRY;
    if (failure) {
        fail(autoscaler, allocation, mem_strdup(failure), now);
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
        note_error(autoscaler, allocation->scaler, failure, now);
    else
        autoscaler->hurry_until = now.steady + HURRY;
}

/* state is NULL if Slurm has forgotten the job, or never had it. */
static void end(struct autoscaler *autoscaler, struct allocation *allocation, const char *state,
                struct instant now)
{
    struct host *host = allocation->host;
    if (host)
        watch_agent(autoscaler, allocation, now);
    /* Of one whose state was never known, neither is what it did before a restart. */
    bool is_excused =
        allocation->judged || allocation->fruitful || allocation->cancelling || !allocation->state;
    bool broke = !allocation->arrived || (state && !text_equal(state, "COMPLETED"));
    char *ending = mem_printf("ended%s%s%s", state ? " as " : "", state ? state : "",
                              host ? "" : " before its agent joined");
    if (!is_excused && broke)
        fail(autoscaler, allocation, point_to_log(autoscaler, allocation, ending), now);
    else if (!is_excused && host && allocation->spurned)
        fail(autoscaler, allocation, explain_idleness(allocation), now);

    char *reason = mem_printf("Its Slurm job, %" PRId64 ", %s.", allocation->job_id, ending);
    if (host)
        ephemeral_hosts_release(autoscaler->scheduler, host, reason, now);
    free(reason);
    free(ending);
    vec_remove(&allocation->scaler->allocations, allocation);
    vec_push(&autoscaler->ended, allocation);
}

static void take_listing(struct autoscaler *autoscaler, struct allocation *allocation,
                         const json_t *jobs, struct instant now)
{
    char *name = autoscaler_job_name(allocation);
    const json_t *job = json_object_get(jobs, name);
    const char *state = json_get_text(job, "state");
    free(name);
    if (job)
        allocation->job_id = json_get_int(job, "id");
    if (!state || text_index(FINAL_STATES, state) >= 0) {
        end(autoscaler, allocation, state, now);
        return;
    }
    if (!is_in(allocation, "RUNNING"))
        allocation->heard_at = now.steady;
    mem_replace(&allocation->state, state);
    mem_replace(&allocation->reason,
                is_in(allocation, "PENDING") ? json_get_text(job, "reason") : NULL);
    allocation->cancelling &= is_in(allocation, "COMPLETING");
}

void autoscaler_listed(struct autoscaler *autoscaler, const json_t *jobs, const char *failure,
                      struct instant now)
{
    autoscaler->listed_at = now.steady;
    autoscaler->blind = failure != NULL;
    for (size_t i = 0; i < autoscaler->scalers.count; i++) {
        struct pool_scaler *supply = autoscaler->scalers.items[i];
        if (failure)
            note_error(autoscaler, supply, failure, now);
        for (size_t j = supply->allocations.count; !failure && j-- > 0;)
            take_listing(autoscaler, supply->allocations.items[j], jobs, now);
    }
}
