/* Within server/db: what the files that read and write samples share. */
#pragma once

#include "server/db/db.h"
#include "server/db/results/job_results.h"

/* clang-format off */

/* For a query with jobs j, attempts a and samples s, which SAMPLE_DEVICE follows. */
#define SAMPLE_COLUMNS \
    "SELECT a.id, a.job_id, j.run_id, s.suite_id, s.track_id, a.device_id, j.lead_id, j.shard," \
    " j.shards, j.reruns, a.finished_at, j.suite, j.selector, j.group_key, j.reason, a.signal," \
    " s.commit_id, v.attrs AS 'attrs{}', j.verdict, a.passed, a.failed, a.crashed, a.skipped," \
    " a.flaky, a.stale, a.no_device, a.complete AND NOT a.pruned AS complete, a.used_device," \
    " s.branch, s.commit_order, s.setup_digest, s.git_revision," \
    " s.unnamed_passes, s.unnamed_failures, s.names_digest, s.skips_digest, s.failures_digest"
#define SAMPLE_JOB \
    " CROSS JOIN attempts a ON a.id = s.attempt_id CROSS JOIN jobs j ON j.id = a.job_id"
#define SAMPLE_DEVICE \
    " CROSS JOIN device_revisions v ON v.device_id = a.device_id AND v.revision = a.device_revision"

/* The model, platform and driver, as the table of tracks has them. */
#define TRACK_VALUES(attrs) \
    SQL_TEXT(device_name(attrs)), SQL_TEXT(json_get_text_or(attrs, "platform", "")), \
    SQL_TEXT(json_get_text_or(attrs, "driver", ""))

/* clang-format on */

/* sql starts with SAMPLE_COLUMNS. */
void samples_load(struct db *db, const char *sql, const struct sql_value *values,
                  struct vec *samples);

/* ---- Writing ---- */

struct job;
struct attempt;
struct sample_draft;

/* On the loop's thread, for a job that is done. */
struct sample_draft *sample_draft_open(const struct job *job, const struct attempt *attempt);
/* Adds a result to the digests and the counts of unnamed tests in sums, which starts zeroed. */
void sample_sums_add(struct sample *sums, const struct test_result *test, int64_t test_id);
/* On the writer's thread, which calls it again if the transaction is rolled back. */
void sample_draft_save(struct db *db, struct sample_draft *draft, const struct sample *sums);
/* Takes NULL. */
void sample_draft_free(struct sample_draft *draft);
