/*
 * The sensor of an NVIDIA card or MIG slice. Its identity is the UUID. For a card that NVML did not
 * list, it is "UUID@ADDRESS", where the PCI address may be empty.
 */
#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/cuda.h"
#include "agent/devices/backends/cuda/nvml.h"
#include "agent/devices/backends/sensor.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

/* The most events that one reading handles. The rest stay queued for the next reading. */
#define EVENT_LIMIT 20000

struct nvml_sensor {
    char *uuid;
    const char *address; /* NULL if NVML listed the card */
    struct nvml nvml;
    bool found;
    struct nvml_unit unit;
    bool shares_memory;
    nvmlEventSet_t events;           /* NULL if events are unsupported, as on WSL2 */
    unsigned long long hardware_xid; /* only the first, because later ones are its consequences */
};

/* Returns whether the query succeeded. Records a fault if its error shows one. */
static bool succeeded(struct sensor_reading *reading, nvmlReturn_t result)
{
    if (result == NVML_ERROR_GPU_IS_LOST)
        reading->gone = true;
    if (result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED)
        sensor_reading_set_fault(reading, "NVML says that %s.", nvml_explain(result));
    return result == NVML_SUCCESS;
}

static void register_for_xids(struct nvml_sensor *sensor)
{
    const struct nvml *nvml = &sensor->nvml;
    nvmlEventSet_t set = NULL;
    if (nvml->events_create && nvml->events_register && nvml->events_wait &&
        nvml->events_create(&set) == NVML_SUCCESS &&
        nvml->events_register(sensor->unit.card, nvmlEventTypeXidCriticalError, set) ==
            NVML_SUCCESS)
        sensor->events = set;
}

static bool share_memory(const struct nvml_unit *a, const struct nvml_unit *b)
{
    return a->card == b->card && a->device != b->device && a->gpu_instance != NVML_NO_INSTANCE &&
           a->gpu_instance == b->gpu_instance;
}

/* This is a last resort, because a lookup by UUID reports "lost" if any of the host's cards is. */
static bool look_up(struct nvml_sensor *sensor, struct sensor_reading *reading)
{
    const struct nvml *nvml = &sensor->nvml;
    nvmlDevice_t device = NULL;
    bool found = (nvml->by_uuid && nvml->by_uuid(sensor->uuid, &device) == NVML_SUCCESS) ||
                 (nvml->by_address && sensor->address && *sensor->address &&
                  succeeded(reading, nvml->by_address(sensor->address, &device)));
    sensor->unit = (struct nvml_unit){device, device, .gpu_instance = NVML_NO_INSTANCE,
                                      .compute_instance = NVML_NO_INSTANCE};
    return found;
}

static void find_unit(struct nvml_sensor *sensor, struct sensor_reading *reading)
{
    struct nvml_units units = nvml_list_units(&sensor->nvml);
    for (size_t i = 0; i < units.count && !sensor->found; i++) {
        sensor->unit = units.all[i];
        sensor->found = text_equal(units.all[i].uuid, sensor->uuid);
    }
    for (size_t i = 0; i < units.count && sensor->found; i++)
        sensor->shares_memory |= share_memory(&sensor->unit, &units.all[i]);
    free(units.all);

    sensor->found = sensor->found || look_up(sensor, reading);
    if (sensor->found)
        register_for_xids(sensor);
    else if (sensor->address) /* NVML has never listed this card, so it is not missing */
        return;
    else if (units.failure != NVML_SUCCESS)
        succeeded(reading, units.failure);
    else if (!units.some_hidden)
        reading->gone = true;
}

static void *open_sensor(const char *identity)
{
    struct nvml nvml;
    struct error ignored;
    if (!nvml_open(&nvml, &ignored))
        return NULL;
    struct nvml_sensor *sensor = mem_alloc(sizeof(*sensor));
    const char *at = strchr(identity, '@');
    *sensor = (struct nvml_sensor){mem_strndup(identity, strcspn(identity, "@")),
                                   at ? at + 1 : NULL, nvml};
    find_unit(sensor, &(struct sensor_reading){0});
    return sensor;
}

/* ---- Xids ---- */

#define RESET "reset the card with nvidia-smi --gpu-reset, or reboot"

/*
 * Programs cause most Xid errors, which can occur thousands of times on a healthy card, so only
 * known hardware faults count against a card. The numbers are those of nverror.h in NVIDIA's open
 * kernel modules.
 */
static const struct xid {
    unsigned number;
    const char *meaning;
    const char *remedy; /* set only if the hardware or its firmware is at fault */
} XIDS[] = {
    {13, "a kernel raised an exception, such as for an address out of range"},
    {31, "a kernel used an address that is not mapped"},
    {43, "the card stopped a program's work after its fault"},
    {45, "the driver cleaned up after a program that was ended"},
    {68, "the video decoder raised an exception"},
    {109, "a context switch timed out"},

    /* These report wear that the card has handled, or follow up on another Xid. */
    {63, "the card set a piece of its memory aside"},
    {92, "the card corrected many single-bit errors"},
    {154, "the driver named a recovery action, which the kernel's log has"},

    {48, "a double-bit ECC error", RESET},
    {62, "the card's controller halted", RESET},
    {64, "the card could not set bad memory aside", "replace the card"},
    {74, "an NVLink error", "check the links, and " RESET},
    {79, "the card fell off the bus", "reboot, and check its power and seating"},
    {94, "a memory error that was contained", RESET},
    {95, "a memory error that was not contained", RESET},
    {119, "the card's firmware did not answer", RESET},
    {120, "the card's firmware failed", RESET},
};

static const struct xid *find_xid(unsigned long long number)
{
    static const struct xid unknown = {0, "an error that is not known to be the hardware's"};
    for (size_t i = 0; i < ARRAY_SIZE(XIDS); i++) {
        if (XIDS[i].number == number)
            return &XIDS[i];
    }
    return &unknown;
}

/* Returns one sentence, which includes the remedy for a hardware fault. The caller frees it. */
static char *describe_xid(unsigned long long xid, unsigned times)
{
    const struct xid *known = find_xid(xid);
    struct buffer text = {0};
    buffer_printf(&text, "Xid %llu", xid);
    if (times > 1)
        buffer_printf(&text, ", %u times", times);
    buffer_printf(&text, ": %s", known->meaning);
    if (known->remedy)
        buffer_printf(&text, "; %s", known->remedy);
    buffer_add(&text, ".");
    return buffer_take(&text);
}

struct xid_counts {
    struct {
        unsigned long long xid;
        unsigned times;
    } kinds[SENSOR_EVENT_LIMIT];
    size_t count;
};

static void count_xid(struct xid_counts *counts, unsigned long long xid)
{
    size_t i = 0;
    while (i < counts->count && counts->kinds[i].xid != xid)
        i++;
    if (i == SENSOR_EVENT_LIMIT)
        return;
    counts->count += i == counts->count;
    counts->kinds[i].xid = xid;
    counts->kinds[i].times++;
}

/* Every slice receives all of its card's events. An event that affects only one slice names it. */
static bool affects_unit(const struct nvml_unit *unit, const nvmlEventData_t *event)
{
    const unsigned unit_ids[] = {unit->gpu_instance, unit->compute_instance};
    const unsigned event_ids[] = {event->gpuInstanceId, event->computeInstanceId};
    for (size_t i = 0; i < ARRAY_SIZE(unit_ids); i++) {
        if (unit_ids[i] != NVML_NO_INSTANCE && event_ids[i] != NVML_NO_INSTANCE &&
            unit_ids[i] != event_ids[i])
            return false;
    }
    return event->eventType == nvmlEventTypeXidCriticalError;
}

static void read_xids(struct nvml_sensor *sensor, struct sensor_reading *reading)
{
    struct xid_counts counts = {0};
    for (int i = 0; sensor->events && i < EVENT_LIMIT; i++) {
        /* The older version of the call does not set these two fields. */
        nvmlEventData_t event = {.gpuInstanceId = NVML_NO_INSTANCE,
                                 .computeInstanceId = NVML_NO_INSTANCE};
        /* A failure here may come from any card, so it does not count against this one. */
        if (sensor->nvml.events_wait(sensor->events, &event, 0) != NVML_SUCCESS)
            break;
        if (!affects_unit(&sensor->unit, &event))
            continue;
        if (!find_xid(event.eventData)->remedy) /* it is not a hardware fault */
            count_xid(&counts, event.eventData);
        else if (!sensor->hardware_xid)
            sensor->hardware_xid = event.eventData;
    }
    for (size_t i = 0; i < counts.count; i++) {
        char *event = describe_xid(counts.kinds[i].xid, counts.kinds[i].times);
        sensor_reading_add_event(reading, event);
        free(event);
    }
    if (!sensor->hardware_xid)
        return;
    char *fault = describe_xid(sensor->hardware_xid, 1);
    text_copy_truncated(reading->fault, sizeof(reading->fault), fault);
    reading->xid = (int64_t)sensor->hardware_xid;
    free(fault);
}

/* ---- Gauges ---- */

/* A slice has its own usage counters, and is not allowed to read its card's. */
static void read_usage(const struct nvml_sensor *sensor, struct sensor_reading *reading)
{
    const struct nvml *nvml = &sensor->nvml;
    nvmlDevice_t device = sensor->unit.device;
    nvmlMemory_t memory = {0};
    nvmlUtilization_t utilization = {0};
    unsigned processes = 0;
    if (succeeded(reading, nvml_memory(nvml, device, &memory)) && memory.total &&
        !sensor->shares_memory) {
        reading->values.memory_used = known_value((int64_t)memory.used);
        reading->values.memory_total = known_value((int64_t)memory.total);
    }
    if (nvml->utilization && succeeded(reading, nvml->utilization(device, &utilization)))
        reading->values.busy_percent = known_value(utilization.gpu);
    if (succeeded(reading, nvml_count_processes(nvml, device, &processes)))
        reading->processes = known_value(processes);
}

static void read_condition(const struct nvml_sensor *sensor, struct sensor_reading *reading)
{
    const struct nvml *nvml = &sensor->nvml;
    nvmlDevice_t card = sensor->unit.card;
    int degrees = 0;
    unsigned corrected = 0, uncorrected = 0, pending = 0, failed = 0;
    unsigned long long errors = 0;
    if (succeeded(reading, nvml_temperature(nvml, card, &degrees)))
        reading->values.temperature = known_value(degrees);
    if (nvml->remapped_rows &&
        succeeded(reading,
                  nvml->remapped_rows(card, &corrected, &uncorrected, &pending, &failed)) &&
        failed)
        sensor_reading_set_fault(reading,
                                 "The card could not remap a bad row of its memory; replace it.");
    if (!nvml->ecc_errors ||
        !succeeded(reading, nvml->ecc_errors(card, NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
                                             NVML_VOLATILE_ECC, &errors)))
        return;
    reading->values.ecc_errors = known_value((int64_t)errors);
    if (errors)
        sensor_reading_set_fault(reading,
                                 "The card has had %llu uncorrected ECC error%s; reset it "
                                 "with nvidia-smi --gpu-reset, and replace it if more come.",
                                 errors, errors == 1 ? "" : "s");
}

static void read_sensor(void *handle, struct sensor_reading *reading)
{
    struct nvml_sensor *sensor = handle;
    if (!sensor->found)
        find_unit(sensor, reading);
    if (!sensor->found)
        return;
    read_xids(sensor, reading);
    read_usage(sensor, reading);
    read_condition(sensor, reading);
}

const struct sensor NVML_SENSOR = {"nvml", open_sensor, read_sensor};
