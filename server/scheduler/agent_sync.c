/* The server's half of the long poll: compares what an agent holds with what it should hold. */
#include <stdlib.h>

#include "common/util/text.h"
#include "server/scheduler/admin_state.h"
#include "server/scheduler/assignment_builder.h"
#include "server/scheduler/attempts.h"
#include "server/scheduler/state/effects.h"
#include "server/scheduler/elastic/ephemeral_hosts.h"
#include "server/scheduler/queue/fleet.h"
#include "server/scheduler/runs/git_commits.h"
#include "server/scheduler/inventory_sync.h"
#include "server/scheduler/runs/jobs.h"
#include "server/scheduler/runs/late_expansion.h"
#include "server/scheduler/state/lifetime.h"

#define REPLACED_STARTS_KEPT 16

/*
 * A poll from a start that has died can arrive late, so where the agent counts its starts the count
 * decides. A lower one is believed if nobody holds the host, as when its folder was restored.
 */
static bool is_replaced(const struct host *host, const struct legacy_sync_poll *poll)
{
    if (poll->generation > host->generation || text_equal(poll->start, host->start))
        return false;
    return (poll->generation < host->generation && host->online) ||
           strings_contain(&host->replaced_starts, poll->start);
}

/* The newest start wins, and within a start the highest sequence number. */
static enum sync_result admit(struct host *host, const struct legacy_sync_poll *poll)
{
    if (is_replaced(host, poll) || (host->node && !host->allocated))
        return SYNC_REPLACED;
    if (text_equal(host->start, poll->start) && poll->sequence <= host->sequence)
        return SYNC_STALE;
    if (host->start && !text_equal(host->start, poll->start)) {
        if (host->replaced_starts.count == REPLACED_STARTS_KEPT)
            strings_free(&host->replaced_starts);
        strings_add(&host->replaced_starts, host->start);
        host->term = (struct term){0};
        for (size_t i = 0; i < host->attempts.count; i++) {
            struct attempt *attempt = host->attempts.items[i];
            attempt->orphaned = attempt->sent;
        }
    }
    mem_replace(&host->start, poll->start);
    host->generation = poll->generation;
    host->sequence = poll->sequence;
    return SYNC_ACCEPTED;
}

static struct attempt *find_attempt(const struct host *host, const char *token)
{
    for (size_t i = 0; i < host->attempts.count; i++) {
        struct attempt *attempt = host->attempts.items[i];
        if (text_equal(attempt->token.hex, token))
            return attempt;
    }
    return NULL;
}

static void note_commits(struct scheduler *scheduler, const struct host *host, const struct legacy_sync_poll *poll,
                         struct instant now)
{
    for (size_t i = 0; i < poll->held_count; i++) {
        const struct sync_held *held = &poll->held[i];
        struct attempt *attempt = held->commit ? find_attempt(host, held->token) : NULL;
        if (attempt)
            git_commits_report(scheduler, attempt, held->commit, now);
    }
}

/* Returns whether the agent is working on something that it should end. */
static bool note_held(struct host *host, const struct legacy_sync_poll *poll)
{
    for (size_t i = 0; i < host->attempts.count; i++)
        ((struct attempt *)host->attempts.items[i])->held = false;
    for (size_t i = 0; i < host->devices.count; i++)
        ((struct device *)host->devices.items[i])->strays = 0;

    bool surplus = false;
    for (size_t i = 0; i < poll->held_count; i++) {
        const struct sync_held *held = &poll->held[i];
        struct attempt *attempt = find_attempt(host, held->token);
        struct device *device = fleet_find_device(host, held->device);
        if (attempt) {
            attempt->held = true;
            attempt->launched |= held->state != PHASE_PREPARING;
        } else if (device && held->state != PHASE_ENDED) {
            device->strays++;
        }
        bool wanted = attempt && attempt->state == ATTEMPT_WANTED;
        surplus |= !wanted && (held->state == PHASE_PREPARING || held->state == PHASE_RUNNING);
    }
    return surplus;
}

static bool is_overbooked(const struct device *device)
{
    return device->busy + device->strays > device->slots;
}

/* Why an attempt that has not reached its agent must not be sent now, or NULL. */
static const char *find_obstacle(const struct attempt *attempt)
{
    if (attempt->orphaned)
        return "Its agent started again without it.";
    /* It is recorded with its device's attributes, so those must still be true. */
    if (attempt->device_revision != attempt->device->revision)
        return "Its device changed before it started.";
    /* A poll that came late, just after a restart, may have shown the device as free. */
    bool overbooked = is_overbooked(attempt->device);
    for (size_t i = 0; i < attempt->companions.count; i++)
        overbooked |= is_overbooked(attempt->companions.items[i]);
    return overbooked ? "Its device was still in use." : NULL;
}

/* Closes what the agent will never finish. Returns whether it lacks something to start. */
static bool note_absent(struct scheduler *scheduler, struct host *host, bool leaving, struct instant now)
{
    bool lacking = false;
    for (size_t i = host->attempts.count; i-- > 0;) {
        struct attempt *attempt = host->attempts.items[i];
        if (attempt->held)
            continue;
        bool unstarted = attempt->state == ATTEMPT_WANTED && !attempt->launched;
        const char *obstacle = unstarted ? find_obstacle(attempt) : NULL;
        if (obstacle) {
            attempts_withdraw(scheduler, attempt, obstacle, now);
            continue;
        }
        if (unstarted && !leaving) {
            lacking = true;
            continue;
        }
        char *reason = mem_printf("The agent on %s %s the job.", host->name,
                                  unstarted ? "left before it got" : "came back without");
        (unstarted ? attempts_withdraw : attempts_lose)(scheduler, attempt, reason, now);
        free(reason);
    }
    return lacking;
}

enum sync_result scheduler_sync(struct scheduler *scheduler, struct host *host, const struct legacy_sync_poll *poll,
                           struct instant now)
{
    enum sync_result result = admit(host, poll);
    if (result != SYNC_ACCEPTED)
        return result;
    fleet_renew_lease(scheduler, host, now);

    bool inventory_known = text_equal(host->inventory_digest, poll->inventory_digest);
    if (!inventory_known && poll->inventory) {
        if (host->node)
            ephemeral_hosts_apply_inventory(scheduler, host, poll->inventory, poll->inventory_digest, now);
        else
            stocktaking_apply_inventory(scheduler, host, poll->inventory, poll->inventory_digest);
        late_expansion_update(scheduler, now);
        inventory_known = true;
    }
    if (inventory_known)
        stocktaking_apply_health(scheduler, host, poll->health, now);
    note_commits(scheduler, host, poll, now);
    bool surplus = note_held(host, poll);
    bool lacking = note_absent(scheduler, host, poll->leaving, now);
    host->needs_reply = false;
    terms_take_poll(scheduler, host, poll, now);
    host->online = inventory_known && !poll->leaving;
    fleet_refresh_host(scheduler, host);

    /* A poll that carries an inventory is answered at once, so that the agent knows it is in. */
    if (surplus || lacking || !host->online || poll->inventory)
        changed_desired_state(scheduler, host);
    attempts_dispatch(scheduler, now);
    return SYNC_ACCEPTED;
}

json_t *scheduler_desired_state(struct host *host)
{
    json_t *attempts = json_array();
    for (size_t i = 0; i < host->attempts.count; i++) {
        struct attempt *attempt = host->attempts.items[i];
        if (attempt->state != ATTEMPT_WANTED)
            continue;
        attempt->sent = true;
        json_t *entry = json_object();
        json_set_text(entry, "token", attempt->token.hex);
        if (!attempt->held)
            json_object_set_new(entry, "assignment", briefing_for(attempt));
        json_array_append_new(attempts, entry);
    }
    json_t *state = json_object();
    json_set_text(state, "inventory_digest", host->inventory_digest);
    json_object_set_new(state, "attempts", attempts);
    json_object_set_new(state, "devices", orders_describe(host));
    if (host->term.finishing)
        json_set_bool(state, "finish", true);
    host->needs_reply = false;
    return state;
}
