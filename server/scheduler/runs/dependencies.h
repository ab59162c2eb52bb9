/* Evaluates a job's `needs`. These functions only read, and jobs.c acts on their answers. */
#pragma once

#include "server/scheduler/state/entities.h"

/* The shards of a group have the same needs, so one check serves all of them. Start it zeroed. */
struct dependency_check {
    int64_t first_shard_id; /* identifies the group that was checked */
    enum { NEEDS_MET, NEEDS_PENDING, NEEDS_BLOCKED } state;
    char *reason;          /* NULL if the needs are met */
    int64_t awaited_id;    /* if they are pending, an unfinished job that is needed */
    struct strings inputs; /* if they are met, the artifacts of the needed jobs */
};

/* Checks the job's needs against a list of its run's jobs. Replaces what check contained. */
void dependencies_check(struct dependency_check *check, const struct job *job,
                        const struct vec *jobs);
void dependencies_free_check(struct dependency_check *check);
/* Whether the end of another job can change the result of the job's last check. */
bool dependencies_is_affected(const struct job *job, const struct job *ended);

/* Appends the run's queued builds that no unfinished job needs any more. */
void dependencies_list_unneeded_builds(const struct run *run, struct vec *builds);

/*
 * Returns how long an optional job waits for a device, or -1 if the job is required. A job that
 * only optional jobs need is optional too, and its `wait` is limited to the longest of theirs.
 */
int64_t dependencies_optional_wait(const struct job *job);
