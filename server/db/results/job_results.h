/*
 * The stored results as server/analysis reads them. A sample is the last attempt of a job that has
 * a verdict on the code. Call these within a store_query, with its connection.
 */
#pragma once

#include "common/protocol/result.h"
#include "common/protocol/verdict.h"

struct db;

struct sample {
    int64_t attempt_id, job_id, run_id, suite_id, track_id, device_id;
    int64_t lead_id, shard, shards; /* a group's shards share their lead */
    int64_t reruns, finished_at;
    const char *suite, *selector, *group, *reason, *signal, *branch, *commit;
    const char *git_revision;           /* see the table */
    int64_t commit_order, setup_digest; /* see the table */
    json_t *attrs;                      /* as they were at the attempt */
    enum verdict verdict;
    struct counts counts;
    int64_t stale, no_device;
    bool complete; /* every test had its turn, and no result has been pruned */
    bool left_device_unused;
    int64_t unnamed_passes, unnamed_failures;
    int64_t names_digest, skips_digest, failures_digest; /* see the table */
    json_t *row;                                         /* owns the strings and attrs */
};

/* Each of these adds a struct sample for every row, for samples_free(). */
void samples_of_run(struct db *db, int64_t run_id, struct vec *samples);
/* The latest of earlier clean runs with its commit and suite, on its model and platform. */
void samples_of_commit(struct db *db, const struct sample *like, struct vec *samples);
void samples_free(struct vec *samples);

/*
 * Clean runs of one branch that ran a sample's suite, with the same command and variables, on its
 * model and platform.
 */
struct run_filter {
    const struct sample *like;
    const char *branch;
    bool same_driver;
    bool green; /* some job of those passed */
};

/* A branch's runs stand in the order in which it first had their commits, and then in their own. */
struct run_place {
    int64_t commit_order, run_id;
};
/* Where the sample stands: at its commit if it is on the branch, or else after all before it. */
struct run_place samples_place(const struct run_filter *filter);
/* The last such run before that place that is older than the sample's; its run_id is 0 for none. */
struct run_place samples_find_run(struct db *db, const struct run_filter *filter,
                                  struct run_place before);

/* The attributes that belong to a device's software. The list ends with NULL. */
extern const char *const ENVIRONMENT_KEYS[];
bool samples_share_attribute(const struct sample *a, const struct sample *b, const char *key);
bool samples_share_environment(const struct sample *a, const struct sample *b);
/* And platform. */
bool samples_share_model(const struct sample *a, const struct sample *b);
/* Whether a test that it does not list is known not to have run. */
bool sample_names_all(const struct sample *sample);

/* ---- Results ---- */

struct stored_result {
    int64_t test_id;
    int64_t microseconds; /* -1 if unknown */
    enum test_status status;
    unsigned marks;
};

/* Reads up to capacity of them, in order of test, after that test. Returns how many. */
size_t sample_results(struct db *db, const struct sample *sample, int64_t after,
                      struct stored_result *results, size_t capacity);
/* The same for the named tests that took longest, in that order. */
size_t sample_slowest(struct db *db, const struct sample *sample, struct stored_result *results,
                      size_t capacity);

struct failure {
    const struct sample *sample;
    int64_t test_id;
    enum test_status status;
    struct test_notes notes;
    char name[];
};

/* Both add a struct failure for each row, up to the limit, for failures_free(). */
/* The failed, crashed and flaky results, in the order of the report. */
void sample_failures(struct db *db, const struct sample *sample, int64_t limit,
                     struct vec *failures);
/* The results that bear the mark, which is all that their notes hold. */
void sample_marked(struct db *db, const struct sample *sample, enum test_mark mark, int64_t limit,
                   struct vec *failures);
struct failure *failure_make(const struct sample *sample, const char *name) NEVER_NULL;
void failures_free(struct vec *failures);

/* {"message", "detail"} */
json_t *failure_texts(struct db *db, const struct failure *failure);
/* Whether it is a test that another attempt can list under the same name. */
bool failure_is_named(const struct failure *failure);

enum fate {
    FATE_UNKNOWN, /* it may not have had its turn */
    FATE_ABSENT,  /* it is not among the tests there */
    FATE_SKIPPED,
    FATE_PASSED,
    FATE_FAILED,
};
/* How the test that failed here fared there, in another sample of its suite. */
enum fate failure_fate(struct db *db, const struct failure *failure, const struct sample *there);
/* {"status", "message", "detail"} if it failed there with another signature, or else NULL. */
json_t *failure_other_cause(struct db *db, const struct failure *failure,
                            const struct sample *there);

/*
 * The latest attempt, its own included, in which the test failed this way on this kind of device
 * and turned out flaky; 0 if there is none since that time.
 */
int64_t failure_last_flake(struct db *db, const struct failure *failure, int64_t since);
