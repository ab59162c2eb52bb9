#include "agent/health/usage.h"

#include <stdio.h>
#include <string.h>

#include "common/util/json.h"
#include "common/util/text.h"
#include "common/util/units.h"

/* Less than any compute context takes. */
#define SIGN_OF_USE (8 * MIB)
#define LEAK_ALLOWANCE (128 * MIB)

static bool has_memory(const json_t *reading)
{
    return json_is_integer(json_object_get(reading, "memory_used"));
}

void usage_start(struct usage *usage, const json_t *reading)
{
    int64_t used = json_get_int(reading, "memory_used");
    *usage = (struct usage){
        .has_baseline = has_memory(reading),
        .baseline = used,
        .leak_limit = used + LEAK_ALLOWANCE,
        .idle_processes = json_get_int(reading, "processes"),
        .highest = used,
        .latest = used,
    };
}

json_t *usage_save(const struct usage *usage)
{
    if (!usage->has_baseline)
        return NULL;
    json_t *saved = json_object();
    json_set_int(saved, "memory_used", usage->baseline);
    json_set_int(saved, "processes", usage->idle_processes);
    return saved;
}

void usage_restore(struct usage *usage, const json_t *saved)
{
    usage_start(usage, saved);
    usage->has_gap = true;
}

static void add_events(struct usage *usage, const json_t *events)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *event = json_string_value(json_array_get(events, i));
        size_t length = strlen(usage->events);
        if (event && !strstr(usage->events, event) &&
            length + strlen(event) + 2 <= sizeof(usage->events))
            snprintf(usage->events + length, sizeof(usage->events) - length, "%s%s",
                     length ? " " : "", event);
    }
}

void usage_add(struct usage *usage, const json_t *reading)
{
    add_events(usage, json_object_get(reading, "events"));
    usage->seen |= json_get_int(reading, "processes") > usage->idle_processes;

    usage->has_gap |= !has_memory(reading);
    if (!has_memory(reading))
        return;
    usage->latest = json_get_int(reading, "memory_used");
    usage->latest_processes = json_get_int(reading, "processes");
    if (usage->latest > usage->highest)
        usage->highest = usage->latest;
    usage->seen |= usage->has_baseline && usage->highest - usage->baseline >= SIGN_OF_USE;
}

void usage_end(struct usage *usage)
{
    usage->latest = usage->baseline;
}

int64_t usage_excess(const struct usage *usage)
{
    bool leaks = usage->has_baseline && usage->latest > usage->leak_limit;
    return leaks ? usage->latest - usage->baseline : 0;
}

bool usage_has_outsider(const struct usage *usage)
{
    return usage_excess(usage) && usage->latest_processes > usage->idle_processes;
}

void usage_report(const struct usage *usage, struct device_report *report)
{
    text_copy_truncated(report->events, sizeof(report->events), usage->events);
    if (usage_has_outsider(usage)) /* then nothing that was seen need be the attempt's */
        return;
    bool watched = usage->has_baseline && !usage->has_gap;
    if (usage->seen)
        report->use = DEVICE_USE_YES;
    else if (watched && report->use == DEVICE_USE_UNKNOWN)
        report->use = DEVICE_USE_NO;
    report->has_peak = watched;
    report->peak_memory = usage->highest - usage->baseline;
    report->leaked_memory = usage_excess(usage);
}
