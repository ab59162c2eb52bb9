#include "agent/job/attempt_state.h"

#include <stdlib.h>

#include "common/util/text.h"

static const struct {
    enum attempt_phase from;
    enum attempt_event event;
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

unsigned attempt_state_step(struct attempt_record *holding, enum attempt_event event)
{
    for (size_t i = 0; i < ARRAY_SIZE(STEPS); i++) {
        if (STEPS[i].from == holding->state && STEPS[i].event == event) {
            holding->state = STEPS[i].to;
            return STEPS[i].actions;
        }
    }
    return 0;
}

struct attempt_record *attempt_state_add(struct attempt_table *attempt_table, const char *token, const char *device,
                             enum attempt_phase state)
{
    struct attempt_record *holding = mem_alloc(sizeof(*holding));
    *holding = (struct attempt_record){mem_strdup(token), .state = state};
    strings_add(&holding->devices, device);
    vec_push(&attempt_table->all, holding);
    return holding;
}

void attempt_state_remove(struct attempt_table *attempt_table, struct attempt_record *holding)
{
    vec_remove(&attempt_table->all, holding);
    if (!attempt_table->all.count)
        vec_free(&attempt_table->all);
    free(holding->token);
    strings_free(&holding->devices);
    free(holding);
}

void attempt_state_describe(const struct attempt_table *attempt_table, struct legacy_sync_poll *poll)
{
    size_t count = 0;
    for (size_t i = 0; i < attempt_table->all.count; i++)
        count += ((const struct attempt_record *)attempt_table->all.items[i])->devices.count;
    poll->held = mem_alloc(count * sizeof(*poll->held));
    poll->held_count = 0;
    for (size_t i = 0; i < attempt_table->all.count; i++) {
        const struct attempt_record *holding = attempt_table->all.items[i];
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

static bool is_held(const struct attempt_table *attempt_table, const char *token)
{
    for (size_t i = 0; i < attempt_table->all.count; i++) {
        if (text_equal(((const struct attempt_record *)attempt_table->all.items[i])->token, token))
            return true;
    }
    return false;
}

void attempt_state_compare(const struct attempt_table *attempt_table, const json_t *reply, struct vec *unwanted,
                      struct vec *assignments)
{
    const json_t *attempts = json_object_get(reply, "attempts");
    for (size_t i = 0; i < attempt_table->all.count; i++) {
        struct attempt_record *holding = attempt_table->all.items[i];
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
        if (assignment && !is_held(attempt_table, json_get_text(entry, "token")))
            vec_push(assignments, assignment);
    }
}
