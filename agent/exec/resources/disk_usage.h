/* Whether the agent's disk has run out of space or inodes, and whether a job is the cause. */
#pragma once

#include "agent/job/plan.h"

enum disk_resource { DISK_BYTES, DISK_INODES, DISK_RESOURCE_COUNT };

/* A capacity is 0 where the file system has no such limit, or does not report it. */
struct disk_state {
    int64_t capacity[DISK_RESOURCE_COUNT];
    int64_t available[DISK_RESOURCE_COUNT];
};

struct disk_state disk_state_read(const char *directory);
bool disk_is_exhausted(const struct disk_state *state, enum disk_resource resource);

/*
 * Within a supervisor, after the resource has run out. Measures the files of every attempt on this
 * agent. If the plan's job is the cause, returns how much it uses, and otherwise 0.
 */
int64_t disk_usage_if_cause(const struct plan *plan, const struct disk_state *at_start,
                            enum disk_resource resource);
