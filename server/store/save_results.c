/* Stores an attempt's test results, and rolls its counts up for the pass rates. */
#include <stdlib.h>

#include "common/base/units.h"
#include "server/store/batch.h"
#include "server/store/failure_index.h"
#include "server/store/result_rows.h"

static void insert_results(struct db *db, void *data)
{
    struct result_batch *batch = data;
    result_rows_insert(db, batch);
    if (batch->sample) {
        sample_draft_save(db, batch->sample, &batch->sums);
        failure_index_add(db, batch);
    }
    sample_draft_free(batch->sample);
    results_free(&batch->results);
    free(batch->project);
    free(batch->suite);
    free(batch->branch);
    free(batch->reason);
    free(batch);
}

/* A red job always lowers its device's rate: if none of its tests does, it counts as one itself. */
static struct counts rated_counts(const struct attempt *attempt)
{
    struct counts counts = attempt->counts;
    counts.failed -= attempt->remarks.collateral.failed;
    counts.crashed -= attempt->remarks.collateral.crashed;
    if (!counts.failed && !counts.crashed) {
        counts.crashed = attempt->verdict == VERDICT_CRASHED;
        counts.failed = attempt->verdict == VERDICT_FAILED || attempt->verdict == VERDICT_TIMEOUT;
    }
    return counts;
}

struct counts store_save_results(struct store *store, const struct job *job,
                                 const struct attempt *attempt, struct results *results)
{
    const struct run_spec *spec = &job->run->spec;
    struct result_batch *batch = mem_alloc(sizeof(*batch));
    *batch = (struct result_batch){
        .attempt_id = attempt->id,
        .project = mem_strdup(spec->project),
        .suite = mem_strdup(job->suite->name),
        .branch = mem_strdup(spec->branch),
        .reason = mem_strdup(attempt->reason),
        .results = *results,
        .sample = job->state == WORK_DONE ? sample_draft_open(job, attempt) : NULL,
    };
    *results = (struct results){0};
    batch_add_call(store, insert_results, batch);
    if (job->state != WORK_DONE) /* its rerun will speak for it */
        return (struct counts){0};
    struct counts counts = rated_counts(attempt);

    batch_add(store,
              "INSERT INTO rollups VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)"
              " ON CONFLICT DO UPDATE"
              " SET passed = passed + ?7, failed = failed + ?8, crashed = crashed + ?9,"
              "     skipped = skipped + ?10, flaky = flaky + ?11",
              SQL_VALUES(SQL_INT(attempt->finished_at / DAY), SQL_INT(attempt->device->id),
                         SQL_INT(attempt->device_revision), SQL_TEXT(spec->project),
                         SQL_TEXT(job->suite->name), SQL_TEXT(spec->branch ? spec->branch : ""),
                         SQL_INT(counts.passed), SQL_INT(counts.failed), SQL_INT(counts.crashed),
                         SQL_INT(counts.skipped), SQL_INT(counts.flaky)));
    return counts;
}
