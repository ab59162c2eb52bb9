#include "agent/health/device_set.h"

#include <stdlib.h>
#include <string.h>

#include "agent/devices/inventory.h"
#include "common/util/json.h"
#include "common/util/text.h"

struct guest {
    struct device_set *party;
    const char *key;
    struct device_monitor *ward;      /* during its stay */
    struct outcome outcome; /* a copy for its ward to add to */
};

struct device_set {
    struct device_monitors *monitors;
    int64_t job_id;
    json_t *devices;
    size_t pending; /* wards that have yet to answer */
    ward_admitted *admitted;
    loop_callback *discharged;
    void *context;
    loop_callback *alarm;
    void *alarm_context;
    struct outcome *outcome;
    size_t count;
    struct guest guests[];
};

static void on_discharged(void *context);

struct device_set *device_set_open(struct device_monitors *monitors, const json_t *inventory,
                         const struct assignment *assignment)
{
    size_t count = assignment->device_count;
    struct device_set *party = mem_alloc(sizeof(*party) + count * sizeof(struct guest));
    *party = (struct device_set){monitors, assignment->job_id, json_array(), .count = count};
    for (size_t i = 0; i < count; i++) {
        party->guests[i] = (struct guest){party, assignment->devices[i].key};
        json_array_append(party->devices,
                          (json_t *)inventory_find(inventory, party->guests[i].key));
    }
    return party;
}

static void leave_wards(struct device_set *party)
{
    for (size_t i = 0; i < party->count; i++) {
        if (party->guests[i].ward)
            ward_leave(party->guests[i].ward);
        party->guests[i].ward = NULL;
    }
}

void device_set_close(struct device_set *party)
{
    leave_wards(party);
    json_decref(party->devices);
    free(party);
}

void device_set_on_quarantine(struct device_set *party, loop_callback *alarm, void *context)
{
    party->alarm = alarm;
    party->alarm_context = context;
}

const json_t *device_set_devices(const struct device_set *party)
{
    return party->devices;
}

bool device_set_is_monitored(const struct device_set *party)
{
    return wards_find(party->monitors, party->guests[0].key) != NULL;
}

/* ---- In ---- */

static const char *find_obstacle(const struct device_set *party, const json_t *inventory)
{
    for (size_t i = 0; i < party->count; i++) {
        const char *key = party->guests[i].key;
        const struct device_monitor *ward = wards_find(party->monitors, key);
        /* The server has recorded the attempt with its attributes, so those must still be true. */
        if (!json_equal(json_array_get(party->devices, i), inventory_find(inventory, key)))
            return "It has changed, or is gone.";
        if (ward && ward_is_occupied(ward))
            return "It is still in use.";
    }
    return NULL;
}

static void on_admitted(const char *refusal, void *context)
{
    struct guest *guest = context;
    struct device_set *party = guest->party;
    if (refusal) {
        guest->ward = NULL;
        leave_wards(party);
    }
    if (refusal || !--party->pending)
        party->admitted(refusal, party->context);
}

static void on_alarmed(void *context)
{
    const struct device_set *party = ((struct guest *)context)->party;
    if (party->alarm)
        party->alarm(party->alarm_context);
}

static void send_in(struct guest *guest, void (*admit)(struct device_monitor *, const struct ward_guest *))
{
    admit(guest->ward, &(struct ward_guest){guest->party->job_id, on_admitted, on_alarmed,
                                            on_discharged, guest});
}

void device_set_acquire(struct device_set *party, const json_t *inventory, ward_admitted *done, void *context)
{
    const char *refusal = find_obstacle(party, inventory);
    party->admitted = done;
    party->context = context;
    for (size_t i = 0; !refusal && i < party->count; i++) {
        struct guest *guest = &party->guests[i];
        guest->ward = wards_find(party->monitors, guest->key);
        party->pending += guest->ward != NULL;
        if (guest->ward)
            send_in(guest, ward_admit);
    }
    if (!party->pending)
        done(refusal, context);
}

void device_set_reacquire(struct device_set *party)
{
    for (size_t i = 0; i < party->count; i++) {
        struct device_monitor *ward = wards_find(party->monitors, party->guests[i].key);
        if (ward && !ward_is_occupied(ward)) {
            party->guests[i].ward = ward;
            send_in(&party->guests[i], ward_readmit);
        }
    }
}

/* ---- Out ---- */

static void add_report(struct device_report *all, const struct device_report *one)
{
    if (one->use == DEVICE_USE_YES || all->use == DEVICE_USE_UNKNOWN)
        all->use = one->use;
    if (one->has_peak && one->peak_memory > all->peak_memory)
        all->peak_memory = one->peak_memory;
    all->has_peak |= one->has_peak;
    all->leaked_memory += one->leaked_memory;
    all->unfit |= one->unfit;
    if (!*all->events)
        memcpy(all->events, one->events, sizeof(all->events));
    if (!*all->fault)
        memcpy(all->fault, one->fault, sizeof(all->fault));
}

static void on_discharged(void *context)
{
    struct guest *guest = context;
    struct device_set *party = guest->party;
    guest->ward = NULL;
    add_report(&party->outcome->device, &guest->outcome.device);
    if (!--party->pending)
        party->discharged(party->context);
}

void device_set_release(struct device_set *party, struct outcome *outcome, loop_callback *done,
                     void *context)
{
    bool failed =
        outcome->ending != ENDING_EXITED || outcome->exit_status || outcome->tests_doubtful;
    if (failed && json_array_size(party->devices) < party->count)
        text_copy_truncated(outcome->device.fault, sizeof(outcome->device.fault),
                      "It is no longer in its host's inventory.");
    party->outcome = outcome;
    party->discharged = done;
    party->context = context;
    party->pending = 0;
    for (size_t i = 0; i < party->count; i++) {
        struct guest *guest = &party->guests[i];
        guest->outcome = *outcome;
        party->pending += guest->ward != NULL;
        if (guest->ward)
            ward_discharge(guest->ward, &guest->outcome);
    }
    if (!party->pending)
        done(context);
}
