/* Parses the file given with `ci-server --slurm`. configs/slurm.yml explains its fields. */
#pragma once

#include "common/config/field.h"
#include "common/util/units.h"
#include "server/scheduler/state/placeholder.h"

/* Parts of an allocation's time that are kept for the agent's start-up and its last upload. */
#define SLURM_START_MARGIN MINUTE
#define SLURM_END_MARGIN MINUTE

struct slurm_pool {
    char *name;
    json_t *device; /* as written; it is parsed into spec.attrs */
    struct allocation_spec spec;
    struct strings options;       /* for sbatch */
    struct strings agent_options; /* these follow the top-level agent_options */
    json_t *env;
    int64_t max;
    int64_t time; /* milliseconds, rounded down to whole minutes */
    int64_t idle;
};

struct slurm_settings {
    char *server; /* the URL at which the nodes reach the server */
    char *agent;
    char *dir; /* the field `folder`: where the Slurm jobs write their logs */
    struct strings agent_options;
    int64_t poll;
    json_t *pool_values; /* as written */
    struct vec pools;    /* of struct slurm_pool */
};

/* The caller frees the settings, whether or not this succeeds. */
bool slurm_settings_read(struct slurm_settings *settings, const struct document *document,
                         struct error *error);
void slurm_settings_free(struct slurm_settings *settings);
