/*
 * Decides when to ask Slurm for an allocation and when to give one up. Like the scheduler, it does
 * no I/O and reads no clock. The caller asks for the next errand, runs it, reports how it went and
 * only then asks again, so that a listing is never older than a submission.
 *
 * An allocation is known by its ticket, which is part of its Slurm job's name. So one whose sbatch
 * gave no answer, or that is from before a restart, is found in the next listing or else is over.
 */
#pragma once

#include "server/scheduler/elastic/elastic_pool.h"

struct allocation {
    struct pool_scaler *scaler;
    char *ticket;
    int64_t job_id;    /* Slurm's; 0 until it is known */
    char *state;       /* in Slurm's word; NULL until it is known */
    char *reason;      /* why it is pending, likewise */
    struct host *host; /* once its agent has enrolled */

    int64_t heard_at; /* when it last was pending, or its agent online */
    bool online;
    bool arrived;    /* its devices have been free to take the jobs that it was for */
    bool fruitful;   /* a job has had a verdict there */
    bool spurned;    /* it stood idle while jobs waited for the pool */
    bool judged;     /* its failure is counted already, or it cannot be held against it */
    bool cancelling; /* since the last listing */
};

/* One pool of the settings. */
struct pool_scaler {
    struct elastic_pool *pool;
    int64_t cap;
    struct vec allocations; /* oldest first */

    int64_t wanted;   /* by the waiting jobs, besides those that have arrived */
    int64_t failures; /* in a row */
    int64_t retry_at;
    char *error; /* the last, which stays when all is well again */
    int64_t error_at;
};

/* Start with the first block. */
struct autoscaler {
    struct scheduler *scheduler;
    int64_t poll;           /* between listings; the first pause after a failure is two of these */
    const char *log_folder; /* for messages */

    struct vec scalers;
    int64_t listed_at;
    int64_t hurry_until; /* a change is expected, so listings come sooner */
    bool blind;          /* the last listing failed */

    /* For the caller to act on, and then to call autoscaler_clear_effects(). */
    struct vec ended;        /* allocations, whose tokens are to be revoked */
    struct strings warnings; /* for the log */
};

/* ---- At the start, in this order ---- */

bool autoscaler_add_pool(struct autoscaler *autoscaler, const char *name,
                        const struct allocation_spec *terms, int64_t cap, struct instant now,
                        struct error *error);
/* host may be NULL. False if there is no such pool any more. */
bool autoscaler_restore(struct autoscaler *autoscaler, const char *pool, const char *ticket,
                       struct host *host, struct instant now);
/* Lets go of the pools and guests that were neither added nor restored. */
void autoscaler_start(struct autoscaler *autoscaler, struct instant now);

void autoscaler_clear_effects(struct autoscaler *autoscaler);
void autoscaler_free(struct autoscaler *autoscaler);

/* ---- Errands ---- */

struct slurm_action {
    enum {
        SLURM_ACTION_NONE, /* ask again in a second or so */
        SLURM_ACTION_LIST,
        SLURM_ACTION_SUBMIT,
        SLURM_ACTION_CANCEL_PENDING, /* unless it has started meanwhile */
        SLURM_ACTION_CANCEL,
    } kind;
    struct allocation *allocation;
};

/* ticket is a fresh one, in case a submission is due. */
struct slurm_action autoscaler_next(struct autoscaler *autoscaler, const char *ticket, struct instant now);

/* In each, failure is NULL or says what went wrong. */
void autoscaler_submitted(struct autoscaler *autoscaler, struct allocation *allocation, int64_t job_id,
                         const char *failure, struct instant now);
void autoscaler_cancelled(struct autoscaler *autoscaler, struct allocation *allocation,
                         const char *failure, struct instant now);
/* jobs maps the names of Slurm jobs to {"id", "state", "reason"}. */
void autoscaler_listed(struct autoscaler *autoscaler, const json_t *jobs, const char *failure,
                      struct instant now);

/* For the caller to free. Its log has that name too, with ".log". */
char *autoscaler_job_name(const struct allocation *allocation) NEVER_NULL;

/* ---- Agents ---- */

struct allocation *autoscaler_find(const struct autoscaler *autoscaler, const char *pool,
                                  const char *ticket);
/* The allocation's one host. Fails while its agent is connected. */
struct host *autoscaler_enroll(struct autoscaler *autoscaler, struct allocation *allocation,
                             const char *node, struct error *error);
