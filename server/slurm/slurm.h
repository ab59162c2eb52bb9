/*
 * Starts agents on a Slurm cluster: runs the errands of server/scheduler/elastic/autoscaler.h, one
 * at a time.
 *
 * Each allocation has an enrolment token of its own, named slurm:POOL:TICKET, which is on disk
 * before sbatch runs and is revoked when the job is over. Those tokens, and the agents' that came
 * of them, are all that a restart needs to know the allocations again.
 */
#pragma once

#include "server/auth/token_table.h"
#include "server/scheduler/elastic/autoscaler.h"
#include "server/service/service.h"
#include "server/slurm/settings.h"

struct slurm {
    struct service *service;
    struct token_table *tokens;
    struct slurm_settings settings;
    struct autoscaler autoscaler;
    struct timer *timer;
    struct slurm_action errand; /* under way */
    struct process *process;
    char *script_file;
};

/*
 * With the farm and the tokens loaded. file may be NULL, for no pools. With a fingerprint, agents
 * are told to pin it. Whatever the result, the caller stops and closes *result.
 */
bool slurm_open(struct slurm **result, struct service *service, struct token_table *tokens,
                const char *file, const char *fingerprint, struct error *error);
/* Allocations carry on. Both take NULL. */
void slurm_stop(struct slurm *slurm);
/* Once the store is no longer busy. */
void slurm_close(struct slurm *slurm);

/* The allocation whose enrolment token has that name, or NULL. */
struct allocation *slurm_allocation_of(const struct slurm *slurm, const char *token_name);
