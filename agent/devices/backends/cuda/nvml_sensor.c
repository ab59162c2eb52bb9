/*
 * The sensor of an NVIDIA card or MIG slice. Its identity is the UUID; or, for one that NVML did
 * not list, the UUID, "@", and any PCI address.
 */
#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/cuda/nvml.h"
#include "agent/devices/backends/sensor.h"
#include "agent/devices/backends/cuda/xid.h"
#include "common/util/text.h"

/* For each reading. What a storm leaves in the queue waits for the next. */
#define EVENT_LIMIT 20000
#define XID_KIND_LIMIT 8

struct watched {
    char *uuid;
    const char *address; /* NULL if it was listed */
    struct nvml nvml;
    bool found;
    struct nvml_unit unit;
    bool shares_memory;
    nvmlEventSet_t events;           /* NULL where there are none, as on WSL2 */
    unsigned long long hardware_xid; /* the first, since those that follow are its echoes */
};

/* The first fault of a reading stands, so they are looked for from the gravest down. */
static void set_fault(json_t *reading, json_t *sentence)
{
    if (json_object_get(reading, "fault"))
        json_decref(sentence);
    else
        json_object_set_new(reading, "fault", sentence);
}

/* Returns whether the query was answered. */
static bool answered(json_t *reading, nvmlReturn_t result)
{
    if (result == NVML_ERROR_GPU_IS_LOST)
        json_set_bool(reading, "gone", true);
    if (result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED)
        set_fault(reading, json_sprintf("NVML says that %s.", nvml_explain(result)));
    return result == NVML_SUCCESS;
}

static void register_for_xids(struct watched *watched)
{
    const struct nvml *nvml = &watched->nvml;
    nvmlEventSet_t set = NULL;
    if (nvml->events_create && nvml->events_register && nvml->events_wait &&
        nvml->events_create(&set) == NVML_SUCCESS &&
        nvml->events_register(watched->unit.card, nvmlEventTypeXidCriticalError, set) ==
            NVML_SUCCESS)
        watched->events = set;
}

static bool share_memory(const struct nvml_unit *a, const struct nvml_unit *b)
{
    return a->card == b->card && a->device != b->device && a->gpu_instance != NVML_NO_INSTANCE &&
           a->gpu_instance == b->gpu_instance;
}

/* Only as a last resort: by UUID, NVML says "lost" if any card of the host is. */
static bool look_up(struct watched *watched, json_t *reading)
{
    const struct nvml *nvml = &watched->nvml;
    nvmlDevice_t device = NULL;
    bool found = (nvml->by_uuid && nvml->by_uuid(watched->uuid, &device) == NVML_SUCCESS) ||
                 (nvml->by_address && watched->address && *watched->address &&
                  answered(reading, nvml->by_address(watched->address, &device)));
    watched->unit = (struct nvml_unit){device, device, .gpu_instance = NVML_NO_INSTANCE,
                                       .compute_instance = NVML_NO_INSTANCE};
    return found;
}

static void find(struct watched *watched, json_t *reading)
{
    struct nvml_units units = nvml_list_units(&watched->nvml);
    for (size_t i = 0; i < units.count && !watched->found; i++) {
        watched->unit = units.all[i];
        watched->found = text_equal(units.all[i].uuid, watched->uuid);
    }
    for (size_t i = 0; i < units.count && watched->found; i++)
        watched->shares_memory |= share_memory(&watched->unit, &units.all[i]);
    free(units.all);

    watched->found = watched->found || look_up(watched, reading);
    if (watched->found)
        register_for_xids(watched);
    else if (watched->address) /* the listing never said anything of it */
        return;
    else if (units.failure != NVML_SUCCESS)
        answered(reading, units.failure);
    else if (!units.some_hidden)
        json_set_bool(reading, "gone", true);
}

static void *open_sensor(const char *identity)
{
    struct nvml nvml;
    struct error unknown;
    if (!nvml_open(&nvml, &unknown))
        return NULL;
    struct watched *watched = mem_alloc(sizeof(*watched));
    const char *at = strchr(identity, '@');
    *watched =
        (struct watched){mem_strndup(identity, strcspn(identity, "@")), at ? at + 1 : NULL, nvml};
    json_t *unasked = json_object();
    find(watched, unasked);
    json_decref(unasked);
    return watched;
}

/* ---- Xids ---- */

struct tally {
    struct {
        unsigned long long xid;
        unsigned times;
    } kinds[XID_KIND_LIMIT];
    size_t count;
};

static void count_xid(struct tally *tally, unsigned long long xid)
{
    size_t i = 0;
    while (i < tally->count && tally->kinds[i].xid != xid)
        i++;
    if (i == XID_KIND_LIMIT)
        return;
    tally->count += i == tally->count;
    tally->kinds[i].xid = xid;
    tally->kinds[i].times++;
}

/* A card's events come to all of its slices, and say which they concern if not all. */
static bool concerns(const struct nvml_unit *unit, const nvmlEventData_t *event)
{
    const unsigned ours[] = {unit->gpu_instance, unit->compute_instance};
    const unsigned its[] = {event->gpuInstanceId, event->computeInstanceId};
    for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
        if (ours[i] != NVML_NO_INSTANCE && its[i] != NVML_NO_INSTANCE && ours[i] != its[i])
            return false;
    }
    return event->eventType == nvmlEventTypeXidCriticalError;
}

static void read_xids(struct watched *watched, json_t *reading)
{
    struct tally tally = {0};
    for (int i = 0; watched->events && i < EVENT_LIMIT; i++) {
        /* The older form of the call leaves these two alone. */
        nvmlEventData_t event = {.gpuInstanceId = NVML_NO_INSTANCE,
                                 .computeInstanceId = NVML_NO_INSTANCE};
        /* A failure here may be any card's, so it is not held against this one. */
        if (watched->nvml.events_wait(watched->events, &event, 0) != NVML_SUCCESS)
            break;
        if (!concerns(&watched->unit, &event))
            continue;
        if (!xid_is_hardware(event.eventData))
            count_xid(&tally, event.eventData);
        else if (!watched->hardware_xid)
            watched->hardware_xid = event.eventData;
    }
    struct strings events = {0};
    for (size_t i = 0; i < tally.count; i++)
        strings_take(&events, xid_describe(tally.kinds[i].xid, tally.kinds[i].times));
    if (events.count)
        json_set_strings(reading, "events", &events);
    strings_free(&events);
    if (!watched->hardware_xid)
        return;
    char *fault = xid_describe(watched->hardware_xid, 1);
    json_set_text(reading, "fault", fault);
    json_set_int(reading, "xid", (int64_t)watched->hardware_xid);
    free(fault);
}

/* ---- Gauges ---- */

/* A slice has these of its own, and may not ask for its card's. */
static void read_use(const struct watched *watched, json_t *reading)
{
    const struct nvml *nvml = &watched->nvml;
    nvmlDevice_t device = watched->unit.device;
    nvmlMemory_t memory = {0};
    nvmlUtilization_t utilization = {0};
    unsigned processes = 0;
    if (answered(reading, nvml_memory(nvml, device, &memory)) && memory.total &&
        !watched->shares_memory) {
        json_set_int(reading, "memory_used", (int64_t)memory.used);
        json_set_int(reading, "memory_total", (int64_t)memory.total);
    }
    if (nvml->utilization && answered(reading, nvml->utilization(device, &utilization)))
        json_set_int(reading, "busy_percent", utilization.gpu);
    if (answered(reading, nvml_count_processes(nvml, device, &processes)))
        json_set_int(reading, "processes", processes);
}

static void read_condition(const struct watched *watched, json_t *reading)
{
    const struct nvml *nvml = &watched->nvml;
    nvmlDevice_t card = watched->unit.card;
    int degrees = 0;
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    unsigned long long errors = 0;
    if (answered(reading, nvml_temperature(nvml, card, &degrees)))
        json_set_int(reading, "temperature", degrees);
    if (nvml->remapped_rows &&
        answered(reading, nvml->remapped_rows(card, &corrected, &uncorrected, &pending, &failed)) &&
        failed)
        set_fault(reading, json_string("The card could not remap a bad row of its memory; "
                                       "replace it."));
    if (!nvml->ecc_errors ||
        !answered(reading, nvml->ecc_errors(card, NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
                                            NVML_VOLATILE_ECC, &errors)))
        return;
    json_set_int(reading, "ecc_errors", (int64_t)errors);
    if (errors)
        set_fault(reading, json_sprintf("The card has had %llu uncorrected ECC error%s; reset it "
                                        "with nvidia-smi --gpu-reset, and replace it if more come.",
                                        errors, errors == 1 ? "" : "s"));
}

static void read_sensor(void *opened, json_t *reading)
{
    struct watched *watched = opened;
    if (!watched->found)
        find(watched, reading);
    if (!watched->found)
        return;
    read_xids(watched, reading);
    read_use(watched, reading);
    read_condition(watched, reading);
}

const struct sensor NVML_SENSOR = {"nvml", open_sensor, read_sensor};
