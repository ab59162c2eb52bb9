#include "agent/job/attempt_state.h"

#include <stdlib.h>

#include "common/util/text.h"

static const struct {
    enum attempt_phase from;
    enum holding_event event;
    enum attempt_phase to;
    unsigned actions;
} STEPS[] = {
    {PHASE_PREPARING, EVENT_PREPARED, PHASE_RUNNING, ACTION_LAUNCH},
    {PHASE_PREPARING, EVENT_ENDED, PHASE_ENDED, ACTION_FINISH},
    {PHASE_PREPARING, EVENT_UNWANTED, PHASE_ENDED, ACTION_DROP | ACTION_POLL},
    {PHASE_RUNNING, EVENT_ENDED, PHASE_ENDED, ACTION_FINISH},
    {PHASE_RUNNING, EVENT_UNWANTED, PHASE_STOPPING, ACTION_STOP},
    {PHASE_STOPPING, EVENT_ENDED, PHASE_ENDED, ACTION_FINISH | ACTION_POLL},
    {PHASE_ENDED, EVENT_SETTLED, PHASE_ENDED, ACTION_DROP},
};

unsigned holding_step(struct holding *holding, enum holding_event event)
{
    for (size_t i = 0; i < ARRAY_SIZE(STEPS); i++) {
        if (STEPS[i].from == holding->state && STEPS[i].event == event) {
            holding->state = STEPS[i].to;
            return STEPS[i].actions;
        }
    }
    return 0;
}

struct holding *holdings_add(struct holdings *holdings, const char *token, const char *device,
                             enum attempt_phase state)
{
    struct holding *holding = mem_alloc(sizeof(*holding));
    *holding = (struct holding){mem_strdup(token), .state = state};
    strings_add(&holding->devices, device);
    vec_push(&holdings->all, holding);
    return holding;
}

void holdings_remove(struct holdings *holdings, struct holding *holding)
{
    vec_remove(&holdings->all, holding);
    if (!holdings->all.count)
        vec_free(&holdings->all);
    free(holding->token);
    strings_free(&holding->devices);
    free(holding);
}

void holdings_describe(const struct holdings *holdings, struct legacy_sync_poll *poll)
{
    size_t count = 0;
    for (size_t i = 0; i < holdings->all.count; i++)
        count += ((const struct holding *)holdings->all.items[i])->devices.count;
    poll->held = mem_alloc(count * sizeof(*poll->held));
    poll->held_count = 0;
    for (size_t i = 0; i < holdings->all.count; i++) {
        const struct holding *holding = holdings->all.items[i];
        for (size_t j = 0; j < holding->devices.count; j++)
            poll->held[poll->held_count++] =
                (struct sync_held){holding->token, holding->state, holding->devices.items[j],
                                   *holding->commit ? holding->commit : NULL};
    }
}

static bool is_listed(const json_t *attempts, const char *token)
{
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        if (text_equal(json_get_text(json_array_get(attempts, i), "token"), token))
            return true;
    }
    return false;
}

static bool is_held(const struct holdings *holdings, const char *token)
{
    for (size_t i = 0; i < holdings->all.count; i++) {
        if (text_equal(((const struct holding *)holdings->all.items[i])->token, token))
            return true;
    }
    return false;
}

void holdings_compare(const struct holdings *holdings, const json_t *reply, struct vec *unwanted,
                      struct vec *assignments)
{
    const json_t *attempts = json_object_get(reply, "attempts");
    for (size_t i = 0; i < holdings->all.count; i++) {
        struct holding *holding = holdings->all.items[i];
        if (!is_listed(attempts, holding->token))
            vec_push(unwanted, holding);
    }
    /*
     * An attempt that was finished and dropped while this reply travelled is still listed, but
     * without an assignment, because the poll held it. So it cannot start twice.
     */
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *entry = json_array_get(attempts, i);
        json_t *assignment = json_object_get(entry, "assignment");
        if (assignment && !is_held(holdings, json_get_text(entry, "token")))
            vec_push(assignments, assignment);
    }
}
