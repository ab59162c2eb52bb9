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

bool allocator_add_pool(struct allocator *allocator, const char *name,
                        const struct offer_terms *terms, int64_t cap, struct instant now,
                        struct error *error)
{
    struct offer *offer = offers_declare(allocator->farm, name, terms, now, error);
    if (!offer)
        return false;
    struct supply *supply = mem_alloc(sizeof(*supply));
    *supply = (struct supply){.offer = offer, .cap = cap, .retry_at = now.steady};
    vec_push(&allocator->supplies, supply);
    return true;
}

static struct supply *find_supply(const struct allocator *allocator, const char *pool)
{
    for (size_t i = 0; i < allocator->supplies.count; i++) {
        struct supply *supply = allocator->supplies.items[i];
        if (text_equal(supply->offer->name, pool))
            return supply;
    }
    return NULL;
}

static struct allocation *add_allocation(struct supply *supply, const char *ticket,
                                         struct instant now)
{
    struct allocation *allocation = mem_alloc(sizeof(*allocation));
    *allocation = (struct allocation){supply, mem_strdup(ticket), .heard_at = now.steady};
    vec_push(&supply->allocations, allocation);
    return allocation;
}

bool allocator_restore(struct allocator *allocator, const char *pool, const char *ticket,
                       struct host *host, struct instant now)
{
    struct supply *supply = find_supply(allocator, pool);
    if (!supply)
        return false;
    struct allocation *allocation = add_allocation(supply, ticket, now);
    allocation->host = host;
    allocation->judged = host != NULL; /* its verdicts so far are forgotten */
    if (host)
        host->allocated = true;
    return true;
}

void allocator_start(struct allocator *allocator, struct instant now)
{
    struct farm *farm = allocator->farm;
    allocator->listed_at = now.steady - allocator->poll;
    offers_withdraw_undeclared(farm);
    for (size_t i = 0; i < farm->hosts.count; i++) {
        struct host *host = farm->hosts.items[i];
        if (host->node && !host->allocated && host->inventory_digest)
            guests_release(farm, host, "The server no longer has its Slurm allocation.", now);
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

void allocator_clear_effects(struct allocator *allocator)
{
    free_allocations(&allocator->ended);
    strings_free(&allocator->warnings);
}

void allocator_free(struct allocator *allocator)
{
    allocator_clear_effects(allocator);
    for (struct supply *supply; (supply = vec_pop(&allocator->supplies));) {
        free_allocations(&supply->allocations);
        free(supply->error);
        free(supply);
    }
    vec_free(&allocator->supplies);
}

char *allocator_job_name(const struct allocation *allocation)
{
    return mem_printf("ci-farm-%s-%s", allocation->supply->offer->name, allocation->ticket);
}

/* ---- Failures ---- */

static void note_error(struct allocator *allocator, struct supply *supply, const char *text,
                       struct instant now)
{
    if (!text_equal(supply->error, text))
        strings_take(&allocator->warnings, mem_printf("pool %s: %s", supply->offer->name, text));
    mem_replace(&supply->error, text);
    supply->error_at = now.wall;
}

/* Takes text over. Allocations that fail together lengthen the pause once. */
static void fail(struct allocator *allocator, struct allocation *allocation, char *text,
                 struct instant now)
{
    struct supply *supply = allocation->supply;
    allocation->judged = true;
    note_error(allocator, supply, text, now);
    free(text);
    if (now.steady < supply->retry_at)
        return;
    int64_t doublings = supply->failures < BACKOFF_DOUBLINGS ? supply->failures : BACKOFF_DOUBLINGS;
    supply->retry_at = now.steady + (2 * allocator->poll << doublings);
    supply->failures++;
}

static char *point_to_log(const struct allocator *allocator, const struct allocation *allocation,
                          const char *what)
{
    char *name = allocator_job_name(allocation);
    char *text = mem_printf("Slurm job %" PRId64 " %s; see %s/%s.log", allocation->job_id, what,
                            allocator->log_folder, name);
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
            reason = farm_device_reason(device);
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
        if (device->checking && !device->missing && !farm_device_order(device)->kind)
            return false;
    }
    return host->online;
}

static void watch_agent(struct allocator *allocator, struct allocation *allocation,
                        struct instant now)
{
    struct supply *supply = allocation->supply;
    const struct host *host = allocation->host;
    bool arrives =
        host->verdicts || host->attempts.count || host->term.finishing || has_checked_devices(host);
    if (!host->online && (allocation->online || (arrives && !allocation->arrived)))
        allocator->hurry_until = now.steady + HURRY;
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
        fail(allocator, allocation,
             mem_printf("Slurm job %" PRId64 " on %s %s", allocation->job_id, host->node,
                        host->refusal),
             now);
}

struct allocation *allocator_find(const struct allocator *allocator, const char *pool,
                                  const char *ticket)
{
    const struct supply *supply = find_supply(allocator, pool);
    for (size_t i = 0; supply && i < supply->allocations.count; i++) {
        struct allocation *allocation = supply->allocations.items[i];
        if (text_equal(allocation->ticket, ticket))
            return allocation;
    }
    return NULL;
}

struct host *allocator_enrol(struct allocator *allocator, struct allocation *allocation,
                             const char *node, struct error *error)
{
    if (!allocation->host)
        allocation->host = guests_admit(allocator->farm, allocation->supply->offer, node, error);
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
static struct allocation *find_silent(const struct allocator *allocator,
                                      const struct supply *supply, struct instant now)
{
    for (size_t i = 0; !allocator->blind && i < supply->allocations.count; i++) {
        struct allocation *allocation = supply->allocations.items[i];
        if (is_in(allocation, "RUNNING") && !allocation->cancelling &&
            now.steady - allocation->heard_at > allocator->farm->lease + SILENCE_LIMIT)
            return allocation;
    }
    return NULL;
}

/* The newest, which has the least of Slurm's priority to lose. */
static struct allocation *find_pending(const struct supply *supply)
{
    for (size_t i = supply->allocations.count; i-- > 0;) {
        struct allocation *allocation = supply->allocations.items[i];
        if (is_in(allocation, "PENDING") && !allocation->host && !allocation->cancelling)
            return allocation;
    }
    return NULL;
}

static int64_t count_coming(const struct supply *supply)
{
    int64_t count = 0;
    for (size_t i = 0; i < supply->allocations.count; i++)
        count += is_coming(supply->allocations.items[i]);
    return count;
}

static struct errand choose_errand(struct allocator *allocator, struct supply *supply,
                                   const char *ticket, struct instant now)
{
    struct allocation *silent = find_silent(allocator, supply, now);
    if (silent && !silent->judged)
        fail(allocator, silent, point_to_log(allocator, silent, "runs, but its agent is silent"),
             now);
    if (silent)
        return (struct errand){ERRAND_CANCEL, silent};

    int64_t coming = count_coming(supply);
    int64_t room = supply->cap - (int64_t)supply->allocations.count;
    struct allocation *pending = find_pending(supply);
    if (pending && coming > supply->wanted)
        return (struct errand){ERRAND_CANCEL_PENDING, pending};
    /* After a failure, one at a time tries whether it is mended. */
    if (coming < supply->wanted && room > 0 && !allocator->blind &&
        now.steady >= supply->retry_at && !(supply->failures && coming))
        return (struct errand){ERRAND_SUBMIT, add_allocation(supply, ticket, now)};
    return (struct errand){ERRAND_NONE};
}

/* Readers see this, and the error itself is for admins. */
static char *describe_supply(const struct allocator *allocator, const struct supply *supply,
                             struct instant now)
{
    const char *name = supply->offer->name;
    const struct allocation *pending = find_pending(supply);
    if (allocator->blind || now.steady < supply->retry_at)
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

static void review(struct allocator *allocator, struct supply *supply, struct instant now)
{
    bool is_closed = farm_device_order(offers_stand_in(supply->offer))->kind != ORDER_NONE;
    supply->wanted = offers_demand(supply->offer);
    for (size_t i = 0; i < supply->allocations.count; i++) {
        struct allocation *allocation = supply->allocations.items[i];
        struct error ignored;
        if (!allocation->host)
            continue;
        watch_agent(allocator, allocation, now);
        if (is_closed && !allocation->host->term.finishing)
            farm_dismiss(allocator->farm, allocation->host, now, &ignored);
    }
    free(supply->offer->status);
    supply->offer->status = describe_supply(allocator, supply, now);
}

struct errand allocator_next(struct allocator *allocator, const char *ticket, struct instant now)
{
    bool is_curious = allocator->blind;
    for (size_t i = 0; i < allocator->supplies.count; i++) {
        struct supply *supply = allocator->supplies.items[i];
        review(allocator, supply, now);
        is_curious |= supply->allocations.count > 0;
    }
    bool hurried = now.steady < allocator->hurry_until && allocator->poll > HURRIED_POLL;
    if (is_curious &&
        now.steady - allocator->listed_at >= (hurried ? HURRIED_POLL : allocator->poll))
        return (struct errand){ERRAND_LIST};

    struct errand errand = {ERRAND_NONE};
    for (size_t i = 0; !errand.kind && i < allocator->supplies.count; i++)
        errand = choose_errand(allocator, allocator->supplies.items[i], ticket, now);
    return errand;
}

/* ---- How they went ---- */

void allocator_submitted(struct allocator *allocator, struct allocation *allocation, int64_t job_id,
                         const char *failure, struct instant now)
{
    allocator->hurry_until = now.steady + HURRY;
    if (failure) {
        fail(allocator, allocation, mem_strdup(failure), now);
        return;
    }
    allocation->job_id = job_id;
    mem_replace(&allocation->state, "PENDING");
}

void allocator_cancelled(struct allocator *allocator, struct allocation *allocation,
                         const char *failure, struct instant now)
{
    allocation->cancelling = true;
    if (failure)
        note_error(allocator, allocation->supply, failure, now);
    else
        allocator->hurry_until = now.steady + HURRY;
}

/* state is NULL if Slurm has forgotten the job, or never had it. */
static void end(struct allocator *allocator, struct allocation *allocation, const char *state,
                struct instant now)
{
    struct host *host = allocation->host;
    if (host)
        watch_agent(allocator, allocation, now);
    /* Of one whose state was never known, neither is what it did before a restart. */
    bool is_excused =
        allocation->judged || allocation->fruitful || allocation->cancelling || !allocation->state;
    bool broke = !allocation->arrived || (state && !text_equal(state, "COMPLETED"));
    char *ending = mem_printf("ended%s%s%s", state ? " as " : "", state ? state : "",
                              host ? "" : " before its agent joined");
    if (!is_excused && broke)
        fail(allocator, allocation, point_to_log(allocator, allocation, ending), now);
    else if (!is_excused && host && allocation->spurned)
        fail(allocator, allocation, explain_idleness(allocation), now);

    char *reason = mem_printf("Its Slurm job, %" PRId64 ", %s.", allocation->job_id, ending);
    if (host)
        guests_release(allocator->farm, host, reason, now);
    free(reason);
    free(ending);
    vec_remove(&allocation->supply->allocations, allocation);
    vec_push(&allocator->ended, allocation);
}

static void take_listing(struct allocator *allocator, struct allocation *allocation,
                         const json_t *jobs, struct instant now)
{
    char *name = allocator_job_name(allocation);
    const json_t *job = json_object_get(jobs, name);
    const char *state = json_get_text(job, "state");
    free(name);
    if (job)
        allocation->job_id = json_get_int(job, "id");
    if (!state || text_index(FINAL_STATES, state) >= 0) {
        end(allocator, allocation, state, now);
        return;
    }
    if (!is_in(allocation, "RUNNING"))
        allocation->heard_at = now.steady;
    mem_replace(&allocation->state, state);
    mem_replace(&allocation->reason,
                is_in(allocation, "PENDING") ? json_get_text(job, "reason") : NULL);
    allocation->cancelling &= is_in(allocation, "COMPLETING");
}

void allocator_listed(struct allocator *allocator, const json_t *jobs, const char *failure,
                      struct instant now)
{
    allocator->listed_at = now.steady;
    allocator->blind = failure != NULL;
    for (size_t i = 0; i < allocator->supplies.count; i++) {
        struct supply *supply = allocator->supplies.items[i];
        if (failure)
            note_error(allocator, supply, failure, now);
        for (size_t j = supply->allocations.count; !failure && j-- > 0;)
            take_listing(allocator, supply->allocations.items[j], jobs, now);
    }
}
