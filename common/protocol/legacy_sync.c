#include "common/protocol/sync.h"

#include "common/util/text.h"

#define DEVICE_LIMIT 1024
#define SLOT_LIMIT 4096


json_t *legacy_sync_poll_to_json(const struct legacy_sync_poll *poll)
{
    json_t *held = json_array();
    for (size_t i = 0; i < poll->held_count; i++) {
        json_t *entry = json_object();
        json_set_text(entry, "token", poll->held[i].token);
        json_set_text(entry, "state", ATTEMPT_PHASE_NAMES[poll->held[i].state]);
        json_set_text(entry, "device", poll->held[i].device);
        json_set_text(entry, "commit", poll->held[i].commit);
        json_array_append_new(held, entry);
    }
    json_t *json = json_object();
    json_set_text(json, "start", poll->start);
    json_set_int(json, "generation", poll->generation);
    json_set_int(json, "sequence", poll->sequence);
    json_set_bool(json, "leaving", poll->leaving);
    if (poll->finishing)
        json_set_bool(json, "finishing", true);
    if (poll->one_job)
        json_set_bool(json, "one_job", true);
    if (poll->time_left)
        json_set_int(json, "time_left_ms", poll->time_left);
    json_object_set_new(json, "held", held);
    if (json_object_size(poll->health))
        json_object_set(json, "health", poll->health);
    json_set_text(json, "inventory_digest", poll->inventory_digest);
    if (poll->inventory)
        json_object_set(json, "inventory", poll->inventory);
    return json;
}

static bool inventory_is_valid(const json_t *inventory)
{
    const json_t *devices = json_object_get(inventory, "devices");
    bool valid = json_is_array(devices) && json_array_size(devices) <= DEVICE_LIMIT;
    json_t *keys = json_object();
    for (size_t i = 0; valid && i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const char *key = json_get_text(device, "key");
        int64_t slots = json_get_int(device, "slots");
        valid = key && !json_object_get(keys, key) && slots >= 0 && slots <= SLOT_LIMIT &&
                json_get_text(json_object_get(device, "attrs"), "type");
        if (valid)
            json_set_bool(keys, key, true);
    }
    json_decref(keys);
    return valid;
}

bool legacy_sync_poll_from_json(struct legacy_sync_poll *poll, const json_t *json, struct error *error)
{
    const json_t *held = json_object_get(json, "held");
    *poll = (struct legacy_sync_poll){
        .start = json_get_text(json, "start"),
        .generation = json_get_int(json, "generation"),
        .sequence = json_get_int(json, "sequence"),
        .leaving = json_get_bool(json, "leaving"),
        .finishing = json_get_bool(json, "finishing"),
        .one_job = json_get_bool(json, "one_job"),
        .time_left = json_get_int(json, "time_left_ms"),
        .held = mem_alloc(json_array_size(held) * sizeof(*poll->held)),
        .held_count = json_array_size(held),
        .health = json_object_get(json, "health"),
        .inventory_digest = json_get_text(json, "inventory_digest"),
        .inventory = json_object_get(json, "inventory"),
    };
    if (!poll->start || poll->sequence < 1 || !json_is_array(held) || !poll->inventory_digest)
        return error_set(error, ERROR_INVALID,
                         "a poll needs start, sequence, held and inventory_digest");
    if (poll->time_left < 0 || poll->time_left > SYNC_LIFETIME_LIMIT)
        return error_set(error, ERROR_INVALID, "time_left_ms is 1 to a year's worth, or left out");
    if (poll->inventory && !inventory_is_valid(poll->inventory))
        return error_set(error, ERROR_INVALID,
                         "an inventory holds at most %d devices, each with a key of its own, a "
                         "type, and at most %d slots",
                         DEVICE_LIMIT, SLOT_LIMIT);

    for (size_t i = 0; i < poll->held_count; i++) {
        const json_t *entry = json_array_get(held, i);
        int state = text_index(ATTEMPT_PHASE_NAMES, json_get_text(entry, "state"));
        poll->held[i] = (struct sync_held){
            .token = json_get_text(entry, "token"),
            /* The safe reading of a state that we do not know is that the device is in use. */
            .state = state < 0 ? PHASE_RUNNING : (enum attempt_phase)state,
            .device = json_get_text_or(entry, "device", ""),
            .commit = json_get_text(entry, "commit"),
        };
        if (!poll->held[i].token)
            return error_set(error, ERROR_INVALID, "a held attempt needs its token");
    }
    return true;
}
