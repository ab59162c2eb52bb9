/* The file that `ci-server --slurm` names; configs/slurm.yml explains it. */
#pragma once

#include "common/config/field.h"
#include "common/util/units.h"
#include "server/scheduler/elastic/elastic_pool.h"

/* Of an allocation's time: for the agent to report before Slurm ends it, and to start. */
#define SLURM_END_MARGIN MINUTE
#define SLURM_START_MARGIN MINUTE

struct slurm_pool {
    char *name;
    json_t *device; /* as given; terms.attrs is the same as attributes */
    struct allocation_spec terms;
    struct strings options;       /* for sbatch */
    struct strings agent_options; /* after the file's own */
    json_t *env;
    int64_t max;
    int64_t time; /* in whole minutes */
    int64_t idle;
};

struct slurm_settings {
    char *server; /* as the nodes reach it */
    char *agent;
    char *folder;
    struct strings agent_options;
    int64_t poll;
    json_t *pool_values;
    struct vec pools; /* those, parsed */
};

/* Whatever the result, the caller calls slurm_settings_free(). */
bool slurm_settings_read(struct slurm_settings *settings, const struct document *document,
                         struct error *error);
void slurm_settings_free(struct slurm_settings *settings);
