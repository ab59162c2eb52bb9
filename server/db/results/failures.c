/* The part of samples.h that is about failures, and what became of the same tests elsewhere. */
#include <stdlib.h>
#include <string.h>

#include "server/db/results/job_result_sql.h"

struct failure *failure_make(const struct sample *sample, const char *name)
{
    size_t size = strlen(name) + 1;
    struct failure *failure = mem_alloc(sizeof(*failure) + size);
    failure->sample = sample;
    memcpy(failure->name, name, size);
    return failure;
}

static void load(struct db *db, sqlite3_stmt *rows, const struct sample *sample,
                 struct vec *failures)
{
    while (db_next(db, rows)) {
        struct failure *failure = failure_make(sample, db_text(rows, 0));
        failure->test_id = sqlite3_column_int64(rows, 1);
        failure->status = (enum test_status)sqlite3_column_int(rows, 2);
        failure->notes =
            (struct test_notes){(unsigned)sqlite3_column_int(rows, 3), sqlite3_column_int(rows, 4),
                                sqlite3_column_int64(rows, 5), sqlite3_column_int64(rows, 6),
                                sqlite3_column_double(rows, 7)};
        vec_push(failures, failure);
    }
}

void sample_failures(struct db *db, const struct sample *sample, int64_t limit,
                     struct vec *failures)
{
    load(db,
         db_query(db,
                  "SELECT name, f.test_id, status, marks, kind, signature, cause, drift"
                  " FROM failures f CROSS JOIN results r USING (attempt_id, test_id)"
                  " CROSS JOIN tests t ON t.id = f.test_id"
                  " WHERE f.attempt_id = ? ORDER BY position LIMIT ?",
                  SQL_VALUES(SQL_INT(sample->attempt_id), SQL_INT(limit))),
         sample, failures);
}

void sample_marked(struct db *db, const struct sample *sample, enum test_mark mark, int64_t limit,
                   struct vec *failures)
{
    load(db,
         db_query(db,
                  "SELECT name, test_id, status, marks, 0, 0, 0, 0"
                  " FROM results CROSS JOIN tests ON id = test_id"
                  " WHERE attempt_id = ? AND marks & ? ORDER BY test_id LIMIT ?",
                  SQL_VALUES(SQL_INT(sample->attempt_id), SQL_INT(mark), SQL_INT(limit))),
         sample, failures);
}

void failures_free(struct vec *failures)
{
    for (size_t i = 0; i < failures->count; i++)
        free(failures->items[i]);
    vec_free(failures);
}

json_t *failure_texts(struct db *db, const struct failure *failure)
{
    return db_object(db,
                     "SELECT message, detail FROM results r"
                     " LEFT JOIN failures f INDEXED BY failures_by_test USING (attempt_id, test_id)"
                     " WHERE r.attempt_id = ? AND r.test_id = ?",
                     SQL_VALUES(SQL_INT(failure->sample->attempt_id), SQL_INT(failure->test_id)));
}

bool failure_is_named(const struct failure *failure)
{
    return !(failure->notes.marks & (MARK_UNNAMED | MARK_WHOLE_JOB));
}

static int64_t tests_run(const struct sample *sample)
{
    return sample->counts.passed + sample->counts.failed + sample->counts.crashed;
}

static bool is_same_share(const struct sample *a, const struct sample *b)
{
    return a->shard == b->shard && a->shards == b->shards;
}

/* Whether the counts there leave no room for a test that ran here to be missing or skipped. */
static bool covers(const struct sample *there, const struct sample *here)
{
    return is_same_share(there, here) && tests_run(there) >= tests_run(here) &&
           (there->counts.skipped <= here->counts.skipped || !here->complete);
}

/* A runner that prints dots names its failures alone, so a test that it does not name may pass. */
static enum fate fate_if_unlisted(const struct failure *failure, const struct sample *there)
{
    if (sample_names_all(there))
        return FATE_ABSENT;
    bool is_among_dots = there->complete && there->unnamed_passes && !there->unnamed_failures &&
                         failure->status != TEST_SKIPPED && covers(there, failure->sample);
    return is_among_dots ? FATE_PASSED : FATE_UNKNOWN;
}

static enum fate fate_by_name(struct db *db, const struct failure *failure,
                              const struct sample *there)
{
    static const enum fate by_status[] = {
        [TEST_PASSED] = FATE_PASSED,   [TEST_FAILED] = FATE_FAILED, [TEST_CRASHED] = FATE_FAILED,
        [TEST_SKIPPED] = FATE_SKIPPED, [TEST_FLAKY] = FATE_PASSED,
    };
    enum fate fate = fate_if_unlisted(failure, there);
    sqlite3_stmt *rows =
        db_query(db, "SELECT status, marks FROM results WHERE attempt_id = ? AND test_id = ?",
                 SQL_VALUES(SQL_INT(there->attempt_id), SQL_INT(failure->test_id)));
    while (db_next(db, rows)) {
        int marks = sqlite3_column_int(rows, 1);
        if (marks & MARK_COLLATERAL)
            fate = FATE_UNKNOWN;
        else if (!(marks & (MARK_UNNAMED | MARK_WHOLE_JOB)))
            fate = by_status[sqlite3_column_int(rows, 0)];
    }
    return fate;
}

/* With no name to go by, it is the same failure if it has the same cause. */
static enum fate fate_by_cause(struct db *db, const struct failure *failure,
                               const struct sample *there)
{
    const struct sample *here = failure->sample;
    if (!is_same_share(here, there))
        return FATE_UNKNOWN;
    if (there->verdict == VERDICT_PASSED && !there->failures_digest) {
        bool is_job = failure->notes.marks & MARK_WHOLE_JOB;
        bool ran = is_job ? tests_run(there) > 0 : covers(there, here);
        return ran ? FATE_PASSED : FATE_SKIPPED;
    }
    bool needs_no_cause = here->verdict == VERDICT_EMPTY || here->verdict == VERDICT_TIMEOUT;
    if ((needs_no_cause && there->verdict == here->verdict) ||
        db_integer(db, "SELECT 1 FROM failures WHERE signature = ? AND attempt_id = ? LIMIT 1",
                   SQL_VALUES(SQL_INT(failure->notes.signature), SQL_INT(there->attempt_id))))
        return FATE_FAILED;
    return there->complete ? FATE_ABSENT : FATE_UNKNOWN;
}

enum fate failure_fate(struct db *db, const struct failure *failure, const struct sample *there)
{
    return (failure_is_named(failure) ? fate_by_name : fate_by_cause)(db, failure, there);
}

json_t *failure_other_cause(struct db *db, const struct failure *failure,
                            const struct sample *there)
{
    if (!failure_is_named(failure))
        return NULL;
    return db_object(db,
                     "SELECT status, message, detail FROM failures f INDEXED BY failures_by_test"
                     " CROSS JOIN results r USING (attempt_id, test_id)"
                     " WHERE f.test_id = ? AND f.attempt_id = ? AND signature <> ?",
                     SQL_VALUES(SQL_INT(failure->test_id), SQL_INT(there->attempt_id),
                                SQL_INT(failure->notes.signature)));
}

int64_t failure_last_flake(struct db *db, const struct failure *failure, int64_t since)
{
    const struct sample *sample = failure->sample;
    bool unnamed = failure->notes.marks & MARK_UNNAMED;
    return db_integer(
        db,
        "SELECT attempt_id FROM (SELECT attempt_id, track_id, at FROM flakes"
        "  WHERE signature = ? AND test_id = ? AND attempt_id <= ?"
        "  ORDER BY attempt_id DESC LIMIT 256) WHERE track_id = ? AND at >= ? LIMIT 1",
        SQL_VALUES(SQL_INT(failure->notes.signature), SQL_INT(unnamed ? 0 : failure->test_id),
                   SQL_INT(sample->attempt_id), SQL_INT(sample->track_id), SQL_INT(since)));
}
