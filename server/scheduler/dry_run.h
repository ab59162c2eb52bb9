/* Shows which jobs a submission would make, without making them. */
#pragma once

#include "server/scheduler/state/entities.h"

#define DRY_RUN_DEVICE_LIMIT 100

/* The jobs of one suite in one group. There is one job for each of the suite's shards. */
struct planned_group {
    const struct suite_spec *suite; /* points into the spec */
    char *selector;
    char *group_key;    /* NULL if the group has no name, or no device matches */
    char *platform;     /* may be NULL */
    char *reason;       /* why the jobs could not start; or NULL */
    int64_t shards;     /* 1 if no device matches, for the placeholder job */
    struct vec devices; /* the first DRY_RUN_DEVICE_LIMIT of the group */
};

struct dry_run {
    struct vec groups;       /* of struct planned_group */
    struct strings left_out; /* see runs/left_out.h */
};

/* Fails if the submission would. The caller frees the plan, whether or not this succeeds. */
bool dry_run_plan(struct dry_run *plan, struct scheduler *scheduler, const struct run_spec *spec,
                  struct error *error);
void dry_run_free(struct dry_run *plan);
