#include "agent/health/usage.h"

#include <stdio.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/units.h"

/* Every compute context allocates more than this. */
#define USE_THRESHOLD (8 * MIB)
#define LEAK_ALLOWANCE (128 * MIB)

void usage_start(struct usage *usage, const struct sensor_reading *reading)
{
    int64_t used = reading->values.memory_used.value;
    *usage = (struct usage){
        .has_baseline = reading->values.memory_used.known,
        .baseline = used,
        .leak_limit = used + LEAK_ALLOWANCE,
        .idle_processes = reading->processes.value,
        .peak = used,
        .latest = used,
    };
}

void usage_restore(struct usage *usage, const struct sensor_reading *baseline)
{
    usage_start(usage, baseline);
    usage->has_gap = true;
}

static void add_event(struct usage *usage, const char *event)
{
    size_t length = strlen(usage->events);
    if (!strstr(usage->events, event) && length + strlen(event) + 2 <= sizeof(usage->events))
        snprintf(usage->events + length, sizeof(usage->events) - length, "%s%s", length ? " " : "",
                 event);
}

void usage_add(struct usage *usage, const struct sensor_reading *reading)
{
    for (size_t i = 0; i < reading->event_count; i++)
        add_event(usage, reading->events[i]);
    usage->used |= reading->processes.value > usage->idle_processes;

    usage->has_gap |= !reading->values.memory_used.known;
    if (!reading->values.memory_used.known)
        return;
    usage->latest = reading->values.memory_used.value;
    usage->latest_processes = reading->processes.value;
    if (usage->latest > usage->peak)
        usage->peak = usage->latest;
    usage->used |= usage->has_baseline && usage->peak - usage->baseline >= USE_THRESHOLD;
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

bool usage_has_foreign_process(const struct usage *usage)
{
    return usage_excess(usage) && usage->latest_processes > usage->idle_processes;
}

void usage_report(const struct usage *usage, struct device_report *report)
{
    text_copy_truncated(report->events, sizeof(report->events), usage->events);
    if (usage_has_foreign_process(usage)) /* the readings may reflect that process instead */
        return;
    bool watched = usage->has_baseline && !usage->has_gap;
    if (usage->used)
        report->use = DEVICE_USE_YES;
    else if (watched && report->use == DEVICE_USE_UNKNOWN)
        report->use = DEVICE_USE_NO;
    report->has_peak = watched;
    report->peak_memory = usage->peak - usage->baseline;
    report->leaked_memory = usage_excess(usage);
}
