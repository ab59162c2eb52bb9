/*
 * What the scheduler keeps in memory: every host and device, and the runs that are not done.
 * Only server/scheduler changes these; the rest of the server reads them, on the loop's thread.
 *
 * In each struct the first block is what the store saves, and the second is rebuilt from it.
 * Times in the first block are wall-clock records; deadlines in the second are on the steady clock.
 */
#pragma once

#include "common/jobfile/run_spec.h"
#include "common/protocol/outcome.h"
#include "common/protocol/result.h"
#include "common/protocol/sync.h"
#include "common/protocol/verdict.h"
#include "common/util/digest.h"
#include "common/util/heap.h"

struct instant {
    int64_t steady;
    int64_t wall;
};

/* The wall time for what follows an earlier event, even if the clock has been set back since. */
static inline int64_t instant_not_before(struct instant now, int64_t earlier)
{
    return now.wall > earlier ? now.wall : earlier;
}

/* In rising strength: a device obeys the stronger of its own order and its host's. */
enum admin_kind {
    ADMIN_NONE,
    ADMIN_HOLD,       /* no new job until a time */
    ADMIN_DRAIN,      /* no new job */
    ADMIN_QUARANTINE, /* and the one that runs is taken elsewhere */
    ADMIN_RETIRE,     /* runs no longer count it */
};

/* As verbs; ADMIN_NONE is "resume". */
extern const char *const ADMIN_KIND_NAMES[];

struct admin_state {
    enum admin_kind kind;
    char *note;
    int64_t until;
    char *by; /* a token's name; NULL for the farm's own */

    struct host *host;
    struct device *device; /* NULL if it is for the whole host */
    struct heap_node end;
};

/* How long a host's present agent stays; see lifetime.h. */
struct term {
    bool finishing;
    bool one_job;
    bool has_end;
    int64_t end;
};

struct host {
    int64_t id;
    char *name;
    char *inventory_digest;
    json_t *problems; /* with its drivers */
    bool serial;      /* confinement fails there, so it runs one device job at a time */
    struct admin_state order;
    struct elastic_pool *pool; /* that it stands for, or last came for; see elastic_pool.h */
    char *node;          /* of a guest; see ephemeral_hosts.h */

    bool changed;
    bool online;   /* its agent is listening, so it can be given work */
    bool needs_reply; /* its agent does not know the desired state */
    char *start;   /* of the newest poll */
    int64_t generation;
    int64_t sequence;
    struct strings replaced_starts;
    struct heap_node lease;
    struct term term;
    struct vec devices;
    struct vec attempts; /* not closed */
    int64_t faults;      /* lab faults in a row; see admin_state.h */
    int64_t faulted_job_id;
    bool allocated;   /* a guest that an allocation has now */
    char *refusal;    /* why none of its devices is used; or NULL */
    int64_t verdicts; /* on the code, in that allocation */
};

/* See round_robin.h. */
struct turn {
    uint32_t task;
    int64_t attempt_id;
};

struct device {
    int64_t id;
    struct host *host;
    char *key;        /* the agent's stable name for it */
    json_t *aliases;  /* names that it may take after an upgrade; or NULL */
    int64_t revision; /* rises whenever attrs change, so an attempt keeps what it ran with */
    json_t *attrs;
    int64_t slots;
    bool missing;
    enum health_state health; /* as last found, so never HEALTH_CHECKING */
    char *health_reason;
    struct admin_state order;
    int64_t resumes;         /* by an operator; the end of a hold is none */
    int64_t last_attempt_id; /* whose turn it is */

    bool changed;
    bool checking;    /* its agent is finding out whether it is fit */
    json_t *readings; /* its sensor's latest, or NULL */
    int64_t busy;     /* attempts on it that are not closed */
    int64_t strays;   /* attempts that we gave up on, whose processes the agent still reports */
    struct job *reserved_for; /* see gangs.h */
    struct vec memberships;
    struct turn turns[32]; /* at the tasks that it ran last; empty after a restart */
};

/* A line in a device's history. */
struct device_event {
    int64_t device_id;
    const char *kind;
    char *text;           /* or NULL */
    const char *given_by; /* of an order; for the caller to set, and to keep until it is saved */
};

struct project {
    char *name;
    int64_t weight;
    int64_t devices_in_use;
    int64_t service; /* see matching.h */
};

/*
 * Runs and jobs share their states.
 *
 *     QUEUED ───▶ RUNNING ───▶ DONE
 *      │ ▲           │          ▲
 *      │ └───────────┘          │     a job only: its attempt met a lab fault
 *      └────────────────────────┘     cancelled, blocked, or waited too long
 */
enum work_state { WORK_QUEUED, WORK_RUNNING, WORK_DONE };
extern const char *const WORK_STATE_NAMES[];

struct run {
    int64_t id;
    struct run_spec spec;
    int64_t retry_of;    /* a run, or 0 */
    json_t *left_out;    /* see left_out.h; or NULL */
    json_t *git_commits; /* see git_commits.h; or NULL */
    enum work_state state;
    enum verdict verdict;
    int64_t created_at;
    int64_t started_at;
    int64_t finished_at;

    bool changed;
    struct project *project;
    struct vec jobs;
    struct vec job_changes; /* a job for each time that one changed since the server started */
    size_t open_jobs;
    bool has_empty_shard;
    int reviews_due;                /* see dependencies.c */
    struct vec late_jobs;           /* those that have had expands_late set */
    struct map shard_tests;         /* by lead_id; see shard_overlap.h */
    struct map hosts_lacking_tools; /* by suite; see missing_tools.h */
    int references;                 /* besides the farm's own; see verdict_task.h */
};

/* The numbers are stored in the database. */
enum test_presence {
    TESTS_UNKNOWN = 0,
    TESTS_RAN = 1,
    TESTS_NONE = 2,      /* it ended cleanly with none, which its sibling shards may make up for */
    TESTS_ELSEWHERE = 3, /* it is a retry, and a sibling shard ran some in the run before */
};

/* A job's results so far, while its failed tests are run again. */
struct rerun_state {
    struct results results;
    bool complete;        /* every test has had its turn */
    int64_t unrun;        /* if not, at least so many have not */
    enum verdict verdict; /* of the first attempt */
};

struct job {
    int64_t id;
    struct run *run;
    const struct suite_spec *suite;
    int64_t shard;
    int64_t group_device_id; /* a device of its group, which it follows if the group changes driver */
    int64_t lead_id;   /* of the first shard of its group */
    char *selector;    /* the suite's, or the default that applied when it expanded */
    char *group_key;   /* its value of `each`; NULL while no device has matched */
    enum work_state state;
    enum verdict verdict;
    char *reason;
    int64_t attempts;
    int64_t faults; /* attempts lost to the lab */
    int64_t reruns; /* attempts made because tests failed, since the last lab fault */
    enum test_presence presence;
    char *platform;        /* if its suite needs or is needed, and it has a group */
    bool awaiting_needs;            /* it is queued, but waits for its needs and not yet for a device */
    char *artifacts;       /* a bundle's digest, or NULL */
    struct strings inputs; /* the artifacts of the jobs that it needs, once those have passed */
    int64_t device_id;     /* of the last attempt, or the one device that it can run on */
    int64_t queued_at;
    bool expands_late; /* it was its suite's placeholder; see late_expansion.h */

    bool changed;
    struct attempt *attempt; /* while running */
    struct rerun_state *earlier; /* during a rerun */
    struct pool *pool;       /* while queued */
    struct lane *lane;       /* while queued and expanded */
    struct heap_node turn;
    struct heap_node expiry;
    struct vec reserved; /* devices; see gangs.h */
    int64_t awaited_id;  /* while gated: a job that it needs and that is not done; 0 to find out */
    bool hopeless;       /* it expires at once */
};

/* How many of an attempt's results bear each of these marks. */
struct mark_counts {
    int64_t expected;
    int64_t stale;
    int64_t no_device;
    struct counts collateral;
};

/*
 *     WANTED ───▶ CLOSED      finished, or lost with its agent
 *        │          ▲
 *        ▼          │         its processes are gone
 *     ABANDONED ────┘         its job was cancelled or recalled; it still holds its device
 */
enum attempt_state { ATTEMPT_WANTED, ATTEMPT_ABANDONED, ATTEMPT_CLOSED };
extern const char *const ATTEMPT_STATE_NAMES[];

struct attempt {
    int64_t id;
    int64_t job_id;
    int64_t number;
    struct digest token;
    struct device *device;
    int64_t device_revision;
    struct vec companions; /* its other devices */
    enum attempt_state state;
    enum verdict verdict;
    char *reason;
    struct counts counts;
    struct counts repeated; /* see shard_overlap.h */
    struct mark_counts remarks;
    bool missing_tool; /* see missing_tools.h */
    bool complete;     /* it came to its end, and its reports are whole */
    int64_t unrun;     /* at least so many of the job's tests have not had their turn */
    int64_t started_at;
    int64_t finished_at;
    struct outcome *outcome; /* NULL unless the agent reported one */

    bool changed;
    struct job *job; /* while WANTED */
    struct project *project;
    bool held;     /* the newest poll listed it */
    bool sent;     /* its assignment has gone to its agent */
    bool orphaned; /* it went to an earlier start, which may have run it and lost its spool */
    bool launched; /* some poll said that it had started */
    /* While it is being finished with a verdict that another thread computed; or NULL. */
    const struct verdict_task *verdict_task;
};
