#include "server/scheduler/admin_state.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/runs/late_expansion.h"
#include "server/scheduler/queue/queue_index.h"

#define BREAKER_FAULTS 3
#define BREAKER_FIRST_HOLD (30 * SECOND)
#define BREAKER_DOUBLINGS 5

const char *const ADMIN_KIND_NAMES[] = {"resume", "hold", "drain", "quarantine", "retire", NULL};
static const char *const DONE[] = {"resumed", "held", "drained", "quarantined", "retired"};

const struct admin_state *device_state_admin(const struct device *device)
{
    return device->host->order.kind > device->order.kind ? &device->host->order : &device->order;
}

void orders_restore(struct scheduler *scheduler, struct admin_state *order, struct instant now)
{
    if (order->kind != ADMIN_HOLD)
        return;
    order->end.key = now.steady + order->until - now.wall;
    heap_insert(&scheduler->holds, &order->end);
}

/* What runs on a card that is known to be bad shows nothing of the code. */
static void recall_attempts(struct scheduler *scheduler, const struct device *device, struct instant now)
{
    const struct vec *attempts = &device->host->attempts;
    for (size_t i = 0; i < attempts->count; i++) {
        struct attempt *attempt = attempts->items[i];
        bool is_on_it = attempt->device == device || vec_contains(&attempt->companions, device);
        if (is_on_it && attempt->state == ATTEMPT_WANTED)
            attempts_recall(scheduler, attempt, "Its device was quarantined while it ran.", now);
    }
}

static void apply(struct scheduler *scheduler, struct device *device, const struct admin_state *order, bool pardons,
                  struct instant now)
{
    changed_history(scheduler, device, DONE[order->kind], order->note);
    device->resumes += pardons;
    /* The agent checks it again, and its next poll says how that went. */
    if (order->kind == ADMIN_NONE && !device_is_host(device->attrs))
        fleet_await_health(scheduler, device);
    if (order->kind == ADMIN_QUARANTINE)
        recall_attempts(scheduler, device, now);
    if (order->kind == ADMIN_RETIRE)
        jobs_give_up_on(scheduler, device, now);
    changed_device(scheduler, device);
    pools_place_device(scheduler, device);
}

/* Only an operator's resume pardons: it has the agent forget a leak, or a fence for an Xid. */
static void give(struct scheduler *scheduler, struct admin_state *order, const struct admin_request *request,
                 bool pardons, struct instant now)
{
    heap_remove(&scheduler->holds, &order->end);
    order->kind = request->kind;
    order->until = request->kind == ADMIN_HOLD ? now.wall + request->duration : 0;
    mem_replace(&order->note, request->note);
    mem_replace(&order->by, request->kind ? request->by : NULL);
    orders_restore(scheduler, order, now);

    struct host *host = order->host;
    for (size_t i = 0; i < host->devices.count; i++) {
        if (!order->device || order->device == host->devices.items[i])
            apply(scheduler, host->devices.items[i], order, pardons, now);
    }
    if (order->kind == ADMIN_NONE)
        mem_replace(&order->note, NULL);
    changed_host(scheduler, host);
    changed_desired_state(scheduler, host);
    late_expansion_update(scheduler, now);
}

bool scheduler_set_admin_state(struct scheduler *scheduler, struct admin_state *order, const struct admin_request *request,
                     struct instant now, struct error *error)
{
    const struct host *host = order->host;
    if (order->device && !request->kind && !order->kind && host->order.kind)
        return error_set(error, ERROR_CONFLICT,
                         "the order to %s is for all of the host %s; resume the host",
                         ADMIN_KIND_NAMES[host->order.kind], host->name);
    if (request->kind == ADMIN_HOLD && order->kind > ADMIN_HOLD)
        return error_set(error, ERROR_CONFLICT,
                         "the %s is %s, which keeps jobs and canaries off it already, and a hold "
                         "would end that; use it as it is, or resume it first",
                         order->device ? "device" : "host", DONE[order->kind]);
    if (!order->device && !request->kind)
        orders_note_verdict(order->host);
    give(scheduler, order, request, request->kind == ADMIN_NONE, now);
    attempts_dispatch(scheduler, now);
    return true;
}

void orders_end_hold(struct scheduler *scheduler, struct admin_state *order, struct instant now)
{
    give(scheduler, order, &(struct admin_request){ADMIN_NONE, "The hold ran out."}, false, now);
}

void orders_note_lab_fault(struct scheduler *scheduler, struct host *host, const struct job *job,
                           const char *reason, struct instant now)
{
    /* One job that fails again and again may be at fault itself. */
    host->faults += host->faulted_job_id != job->id || host->faults >= BREAKER_FAULTS;
    host->faulted_job_id = job->id;
    if (host->faults < BREAKER_FAULTS || host->order.kind)
        return;
    int64_t doublings = host->faults - BREAKER_FAULTS;
    char *note = mem_printf("Job after job meets a lab fault on this host. %s", reason);
    give(scheduler, &host->order,
         &(struct admin_request){
             ADMIN_HOLD, note,
             BREAKER_FIRST_HOLD << (doublings < BREAKER_DOUBLINGS ? doublings : BREAKER_DOUBLINGS)},
         false, now);
    free(note);
}

void orders_note_verdict(struct host *host)
{
    host->faults = host->faulted_job_id = 0;
}

json_t *orders_describe(const struct host *host)
{
    json_t *devices = json_object();
    for (size_t i = 0; i < host->devices.count; i++) {
        const struct device *device = host->devices.items[i];
        bool resting = device_state_admin(device)->kind != ADMIN_NONE;
        if (resting || device->resumes)
            json_object_set_new(
                devices, device->key,
                json_pack("{s:b,s:I}", "resting", resting, "resumes", (json_int_t)device->resumes));
    }
    return devices;
}
