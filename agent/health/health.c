#include "agent/health/health.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/json.h"
#include "common/util/mem.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define LOOK_INTERVAL (10 * SECOND)
#define RETRY_FIRST (5 * SECOND)
#define RETRY_LONGEST (30 * SECOND)
/* A card that passes its canary and then fails under load must not take a job every few seconds. */
#define PROBATION_FIRST (20 * SECOND)

static const char *const SENSED_NAMES[] = {"nothing", "fault", "ecc", "xid", NULL};

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t doubled(int64_t first, int times, int64_t longest)
{
    return smaller(first << smaller(times, 16), longest);
}

static void look_in(struct health *health, int64_t delay, int64_t now)
{
    health->look_due = now + smaller(delay, health->policy->check_every);
}

static void become(struct health *health, enum health_state state, const char *reason)
{
    health->state = state;
    mem_replace(&health->reason, reason);
}

void health_start(struct health *health, const struct health_policy *policy, int64_t now)
{
    *health = (struct health){.policy = policy};
    health_doubt(health, now);
}

void health_free(struct health *health)
{
    mem_replace(&health->reason, NULL);
}

json_t *health_save(const struct health *health)
{
    if (health->state != HEALTH_QUARANTINED && health->state != HEALTH_UNAVAILABLE)
        return NULL;
    json_t *saved = json_object();
    json_set_text(saved, "state", HEALTH_STATE_NAMES[health->state]);
    json_set_text(saved, "reason", health->reason);
    json_set_bool(saved, "failed_canary", health->failed_canary);
    json_set_text(saved, "sensed", SENSED_NAMES[health->sensed]);
    json_set_bool(saved, "filled", health->filled);
    json_set_int(saved, "leak_limit", health->leak_limit);
    return saved;
}

bool health_restore(struct health *health, const json_t *saved)
{
    int state = text_index(HEALTH_STATE_NAMES, json_get_text_or(saved, "state", ""));
    int sensed = text_index(SENSED_NAMES, json_get_text_or(saved, "sensed", ""));
    const char *reason = json_get_text(saved, "reason");
    if ((state != HEALTH_QUARANTINED && state != HEALTH_UNAVAILABLE) || sensed < 0 || !reason)
        return false;
    become(health, (enum health_state)state, reason);
    health->failed_canary = json_get_bool(saved, "failed_canary");
    health->sensed = (enum sensed_fault)sensed;
    health->filled = json_get_bool(saved, "filled");
    health->leak_limit = json_get_int(saved, "leak_limit");
    return true;
}

/* ---- Events ---- */

void health_doubt(struct health *health, int64_t now)
{
    if (health->state == HEALTH_OK)
        become(health, HEALTH_CHECKING, "It awaits its canary.");
    health->owes_canary = true;
    health->proven_at = 0;
    health->look_due = health->canary_due = now;
}

void health_pardon(struct health *health, int64_t now)
{
    health->failures = health->spells = 0;
    health->failed_canary = health->filled = false;
    health->sensed = SENSED_NOTHING;
    health->leak_limit = 0;
    health_doubt(health, now);
}

void health_note_reload(struct health *health)
{
    if (health->sensed == SENSED_XID)
        health->sensed = SENSED_NOTHING;
}

static void try_again_in(struct health *health, int64_t pause, int64_t now)
{
    health->owes_canary = true;
    look_in(health, pause, now);
    health->canary_due = health->look_due;
}

void health_fence(struct health *health, const char *reason, int64_t now)
{
    bool relapse = health->state != HEALTH_QUARANTINED && health->spells++;
    int64_t pause = relapse ? doubled(PROBATION_FIRST, health->spells - 2, INT64_MAX)
                            : doubled(RETRY_FIRST, health->failures, RETRY_LONGEST);
    become(health, HEALTH_QUARANTINED, reason);
    health->failures++;
    health->proven_at = 0;
    try_again_in(health, pause, now);
}

/* The first cause stands, so that a figure that moves does not make a new reason each time. */
static void hold(struct health *health, char *reason, int64_t now)
{
    if (health->state != HEALTH_UNAVAILABLE && health->state != HEALTH_QUARANTINED)
        become(health, HEALTH_UNAVAILABLE, reason);
    look_in(health, RETRY_FIRST, now);
    free(reason);
}

void health_note_leak(struct health *health, int64_t job_id, int64_t leaked, int64_t limit,
                      int64_t now)
{
    health->leak_limit = limit;
    if (health->state == HEALTH_UNAVAILABLE) /* by a canary that found no room: here is why */
        health->state = HEALTH_OK;
    hold(health,
         mem_printf("Job %" PRId64 " left %s of its memory in use; end what holds it, drain and "
                    "reset the card, or resume it as it is.",
                    job_id, units_size(leaked).text),
         now);
}

/* ---- Readings ---- */

/* Returns why the reading shows the hardware to be at fault, or NULL. */
static const char *note_fault(struct health *health, const json_t *reading)
{
    const char *fault = json_get_text(reading, "fault");
    if (!fault && !json_get_bool(reading, "gone"))
        return NULL;
    enum sensed_fault sensed = json_object_get(reading, "xid")       ? SENSED_XID
                               : json_get_int(reading, "ecc_errors") ? SENSED_ECC
                                                                     : SENSED_FAULT;
    if (sensed > health->sensed)
        health->sensed = sensed;
    return fault ? fault : "It is gone from its driver; see the kernel's log.";
}

static bool fence_if_faulty(struct health *health, const json_t *reading, int64_t now)
{
    const char *fault = note_fault(health, reading);
    if (fault)
        health_fence(health, fault, now);
    else if ((health->sensed == SENSED_FAULT && json_object_size(reading)) ||
             (health->sensed == SENSED_ECC && json_object_get(reading, "ecc_errors")))
        health->sensed = SENSED_NOTHING;
    return fault != NULL;
}

/* A reading that failed leaves things as they were. */
static bool is_occupied(struct health *health, const json_t *reading)
{
    int64_t used = json_get_int(reading, "memory_used");
    int64_t total = json_get_int(reading, "memory_total");
    if (json_object_get(reading, "memory_used")) {
        health->filled = total > 0 && used > total / 100 * health->policy->held_above;
        if (used <= health->leak_limit)
            health->leak_limit = 0;
    }
    return health->leak_limit || health->filled;
}

bool health_take_reading(struct health *health, const json_t *reading, int64_t now)
{
    if (fence_if_faulty(health, reading, now))
        return false;
    if (is_occupied(health, reading)) {
        hold(health,
             mem_printf("Something outside the farm holds %s of its %s of memory.",
                        units_size(json_get_int(reading, "memory_used")).text,
                        units_size(json_get_int(reading, "memory_total")).text),
             now);
        return false;
    }
    if (health->state == HEALTH_UNAVAILABLE && !health->owes_canary)
        become(health, HEALTH_OK, NULL);
    look_in(health, smaller(LOOK_INTERVAL, health->canary_due - now), now);
    return true;
}

void health_take_sample(struct health *health, const json_t *reading, int64_t now)
{
    const char *fault = note_fault(health, reading);
    if (fault && health->state != HEALTH_QUARANTINED)
        health_fence(health, fault, now);
}

/* ---- Canaries ---- */

static void become_fit(struct health *health, int64_t now)
{
    become(health, HEALTH_OK, NULL);
    health->owes_canary = false;
    health->sensed = SENSED_NOTHING;
    health->failures = 0;
    health->canary_due = now + health->policy->check_every;
    look_in(health, LOOK_INTERVAL, now);
}

/* Nor is there a process that could have the card to itself, as in exclusive mode. */
static bool shows_room(const json_t *reading)
{
    return json_object_get(reading, "memory_used") && !json_get_int(reading, "processes") &&
           json_get_int(reading, "memory_used") < json_get_int(reading, "memory_total") / 2;
}

static void take_pass(struct health *health, int64_t now)
{
    health->failed_canary = false;
    if (!health->proven_at)
        health->proven_at = now + health->policy->check_every;
    if (health->sensed && now < health->proven_at)
        try_again_in(health, smaller(RETRY_LONGEST, health->proven_at - now), now);
    else
        become_fit(health, now);
}

void health_take_canary(struct health *health, enum canary_result result, const char *reason,
                        const json_t *reading, int64_t now)
{
    if (result == CANARY_NO_MEMORY && shows_room(reading))
        result = CANARY_FAILED;
    health->failed_canary |= result == CANARY_FAILED;
    if (result != CANARY_PASSED)
        health->proven_at = 0;
    if (fence_if_faulty(health, reading, now))
        return;

    if (result == CANARY_PASSED) {
        take_pass(health, now);
    } else if (result == CANARY_FAILED) {
        health_fence(health, reason, now);
    } else if (result == CANARY_NO_MEMORY) {
        hold(health, mem_strdup("Something outside the farm has it, or has filled its memory."),
             now);
        try_again_in(health, RETRY_FIRST, now);
    } else if (health->failed_canary || health->sensed) {
        try_again_in(health, RETRY_LONGEST, now);
    } else {
        become_fit(health, now);
    }
}

void health_note_good_job(struct health *health, int64_t now)
{
    health->spells = 0;
    if (health->state == HEALTH_OK)
        become_fit(health, now);
}
