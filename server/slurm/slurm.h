/*
 * Starts agents on a Slurm cluster, by running the actions of server/scheduler/elastic/autoscaler.h
 * one at a time.
 *
 * Each allocation has its own enrollment token, named slurm:POOL:TICKET. The token is on disk
 * before sbatch runs, and is revoked when the Slurm job ends. After a restart, the allocations are
 * recovered from these tokens and from the tokens of the agents that enrolled with them.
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
    struct slurm_action action; /* the one that is running */
    struct process *process;
    char *script_file;
};

/*
 * Call this after the scheduler and the tokens are loaded. file may be NULL if there are no pools.
 * If fingerprint is not NULL, agents are told to pin it. The caller stops and closes *result,
 * whether or not this succeeds.
 */
bool slurm_open(struct slurm **result, struct service *service, struct token_table *tokens,
                const char *file, const char *fingerprint, struct error *error);
/* Cancels the running Slurm command, and starts no more. The allocations continue to run. slurm may
 * be NULL. */
void slurm_stop(struct slurm *slurm);
/* Call this when the store is idle. slurm may be NULL. */
void slurm_close(struct slurm *slurm);

/* Returns the allocation whose enrollment token has that name, or NULL. */
struct allocation *slurm_allocation_of(const struct slurm *slurm, const char *token_name);
