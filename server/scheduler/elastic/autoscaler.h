/*
 * Decides when to ask Slurm for an allocation and when to cancel one. Like the scheduler, it does
 * no I/O and reads no clock. The caller asks for the next action, runs it, and reports the result
 * before asking again, so a listing from squeue is never older than a submission.
 *
 * An allocation is identified by its ticket, a random string in the name of its Slurm job. So if
 * sbatch gave no answer, or the server has restarted, the next listing either finds the allocation
 * or shows that it has ended.
 */
#pragma once

#include "server/scheduler/elastic/elastic_pool.h"

struct allocation {
    struct pool_scaler *scaler;
    char *ticket;
    int64_t job_id;    /* of the Slurm job; 0 until it is known */
    char *state;       /* as squeue prints it; NULL until it is known */
    char *reason;      /* why it is pending, as squeue prints it; or NULL */
    struct host *host; /* NULL until its agent has enrolled */

    int64_t last_seen_at; /* the last time that it was pending, or that its agent was online */
    bool online;
    bool became_ready;    /* its devices have become available to the waiting jobs */
    bool has_verdict;     /* a job has run there without an infrastructure error */
    bool took_no_job;     /* it was idle while jobs waited for the pool */
    bool failure_counted; /* its failure has been counted already, or must not be */
    bool cancelling;      /* scancel was run for it since the last listing */
};

/* The autoscaler's state for one pool. */
struct pool_scaler {
    struct elastic_pool *pool;
    int64_t cap;            /* the maximum number of allocations */
    struct vec allocations; /* oldest first */

    int64_t wanted;   /* allocations that the waiting jobs could use, besides the ready ones */
    int64_t failures; /* consecutive ones */
    int64_t retry_at; /* nothing is submitted before this time */
    char *error;      /* the last error, which is kept after the pool recovers */
    int64_t error_at;
};

/* The caller sets the first three fields, and zeroes the rest. */
struct autoscaler {
    struct scheduler *scheduler;
    int64_t poll;        /* the interval between listings; the first back-off is twice this */
    const char *log_dir; /* where the Slurm jobs write their logs, for error messages */

    struct vec scalers;
    int64_t listed_at;
    int64_t fast_poll_until; /* a change is expected before then, so listings are more frequent */
    bool listing_failed;

    /* The caller acts on these, and then calls autoscaler_clear_effects(). */
    struct vec ended;        /* allocations whose tokens must be revoked */
    struct strings warnings; /* for the log */
};

/* ---- Start-up: call these in order ---- */

bool autoscaler_add_pool(struct autoscaler *autoscaler, const char *name,
                         const struct allocation_spec *spec, int64_t cap, struct instant now,
                         struct error *error);
/* Restores an allocation. host may be NULL. Returns false if the pool does not exist any more. */
bool autoscaler_restore(struct autoscaler *autoscaler, const char *pool, const char *ticket,
                        struct host *host, struct instant now);
/* Releases the stored pools that were not added, and the ephemeral hosts that were not restored. */
void autoscaler_start(struct autoscaler *autoscaler, struct instant now);

void autoscaler_clear_effects(struct autoscaler *autoscaler);
void autoscaler_free(struct autoscaler *autoscaler);

/* ---- Actions ---- */

struct slurm_action {
    enum {
        SLURM_ACTION_NONE, /* ask again in about a second */
        SLURM_ACTION_LIST,
        SLURM_ACTION_SUBMIT,
        SLURM_ACTION_CANCEL_PENDING, /* cancel the job, unless it has started in the meantime */
        SLURM_ACTION_CANCEL,
    } kind;
    struct allocation *allocation;
};

/* One line of squeue's output. */
struct slurm_job {
    int64_t id;
    char *state;
    char *reason; /* may be NULL */
};

/* ticket must be new. It is used if the action is a submission. */
struct slurm_action autoscaler_next(struct autoscaler *autoscaler, const char *ticket,
                                    struct instant now);

/* These report an action's result. failure is an error message, or NULL on success. */
void autoscaler_submitted(struct autoscaler *autoscaler, struct allocation *allocation,
                          int64_t job_id, const char *failure, struct instant now);
void autoscaler_cancelled(struct autoscaler *autoscaler, struct allocation *allocation,
                          const char *failure, struct instant now);
/* jobs maps each Slurm job's name to a struct slurm_job. */
void autoscaler_listed(struct autoscaler *autoscaler, const struct map *jobs, const char *failure,
                       struct instant now);

/* Returns the name of its Slurm job, which the caller frees. The job's log is NAME.log. */
char *autoscaler_job_name(const struct allocation *allocation) NEVER_NULL;

/* ---- Agents ---- */

struct allocation *autoscaler_find(const struct autoscaler *autoscaler, const char *pool,
                                   const char *ticket);
/* Returns the allocation's only host. Fails while an agent is connected as that host. */
struct host *autoscaler_enroll(struct autoscaler *autoscaler, struct allocation *allocation,
                               const char *node, struct error *error);
