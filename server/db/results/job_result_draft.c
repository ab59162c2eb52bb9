/* Files a finished job's last attempt under its track, and notes the flakes that it reveals. */
#include <stdlib.h>

#include "common/protocol/device.h"
#include "server/db/results/job_result_sql.h"
#include "server/db/results/setup_digest.h"
#include "server/scheduler/runs/git_commits.h"

/* This runs on the writer's thread, so it is bounded. Mass failures are no flakes anyway. */
#define FAILURES_COMPARED 2000
/* Short enough for a sum over RESULT_LIMIT tests to fit 63 bits. */
#define DIGEST_BITS 40

/*
 * The latest samples of one commit, source, setup and track that failed otherwise. Two devices are
 * compared only if the scheduler took either for the other: a suite that is run on each card is
 * asking how the cards differ, and the answer to that is not "flaky".
 */
/* clang-format off */
#define PEERS(condition) \
    SAMPLE_COLUMNS " FROM (SELECT * FROM samples WHERE track_id = ?1 AND commit_id = ?2" condition \
    "  ORDER BY attempt_id DESC LIMIT 1024) s" SAMPLE_JOB SAMPLE_DEVICE \
    " WHERE s.failures_digest <> ?3 AND s.setup_digest = ?9 AND (j.shard = ?4 OR j.shards <> ?5)" \
    "  AND s.git_revision IS ?10" \
    "  AND (a.device_id = ?6 OR (j.selector = ?7 AND ifnull(j.group_key, '') = ?8)) LIMIT 8"
/* clang-format on */

struct sample_draft {
    struct sample sample;
    const char *project, *run_branch;
    int64_t device_revision;
    bool dirty;
};

/* A copy that lasts as long as the draft. */
static const char *keep(json_t *row, const char *key, const char *text)
{
    json_set_text(row, key, text);
    return json_get_text(row, key);
}

struct sample_draft *sample_draft_open(const struct job *job, const struct attempt *attempt)
{
    const struct run_spec *spec = &job->run->spec;
    json_t *row = json_object();
    struct sample_draft *draft = mem_alloc(sizeof(*draft));
    draft->dirty = spec->dirty;
    draft->device_revision = attempt->device_revision;
    draft->project = keep(row, "project", spec->project);
    draft->run_branch = keep(row, "run_branch", spec->branch);
    draft->sample = (struct sample){
        .attempt_id = attempt->id,
        .run_id = job->run->id,
        .device_id = attempt->device->id,
        .shard = job->shard,
        .shards = job->suite->shards,
        .finished_at = attempt->finished_at,
        .suite = keep(row, "suite", job->suite->name),
        .selector = keep(row, "selector", job->selector),
        .group = keep(row, "group", job->group_key ? job->group_key : ""),
        .branch = keep(row, "branch", spec->dirty ? NULL : spec->branch),
        .commit = keep(row, "commit", spec->dirty ? NULL : spec->commit),
        .git_revision = keep(row, "git_revision", git_commits_revision(job)),
        .setup_digest = setup_digest(spec, job->suite),
        .verdict = job->verdict,
        .counts = attempt->counts,
        .complete = attempt->complete,
        .row = row,
    };
    return draft;
}

/* Never 0. The mixing is SplitMix64's, without which equal sums of ids would collide. */
static int64_t digest_term(int64_t id)
{
    uint64_t bits = (uint64_t)id;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (int64_t)(bits >> (64 - DIGEST_BITS)) + 1;
}

void sample_sums_add(struct sample *sums, const struct test_result *test, int64_t test_id)
{
    bool failing = test_status_is_failing(test->status);
    bool named = !test->unnamed && !(test->notes.marks & MARK_WHOLE_JOB);
    int64_t term = digest_term(named ? test_id : test->notes.signature);
    sums->names_digest += named ? term : 0;
    sums->skips_digest += named && test->status == TEST_SKIPPED ? term : 0;
    sums->failures_digest += failing ? term : 0;
    sums->unnamed_passes += test->unnamed && test->status == TEST_PASSED;
    sums->unnamed_failures += test->unnamed && failing;
}

static int64_t intern(struct db *db, const char *select, const char *insert,
                      const struct sql_value *key)
{
    int64_t id = db_integer(db, select, key);
    if (id)
        return id;
    db_run(db, insert, key);
    return sqlite3_last_insert_rowid(db->handle);
}

static void save_flake(struct db *db, const struct failure *failure)
{
    const struct sample *sample = failure->sample;
    db_run(db, "INSERT OR IGNORE INTO flakes VALUES (?, ?, ?, ?, ?, ?)",
           SQL_VALUES(SQL_INT(failure->notes.signature),
                      SQL_INT(failure->notes.marks & MARK_UNNAMED ? 0 : failure->test_id),
                      SQL_INT(sample->attempt_id), SQL_INT(sample->suite_id),
                      SQL_INT(sample->track_id), SQL_INT(sample->finished_at)));
}

/* Saves the failures here that passed there; with no there, those that passed on a rerun. */
static void save_flakes(struct db *db, const struct sample *here, const struct sample *there)
{
    struct vec failures = {0};
    if (there ? here->failures_digest : here->counts.flaky)
        sample_failures(db, here, FAILURES_COMPARED, &failures);
    for (size_t i = 0; i < failures.count; i++) {
        const struct failure *failure = failures.items[i];
        if (failure->notes.marks & MARK_COLLATERAL)
            continue;
        if (there ? failure_fate(db, failure, there) == FATE_PASSED : failure->status == TEST_FLAKY)
            save_flake(db, failure);
    }
    failures_free(&failures);
}

static void find_flakes(struct db *db, const struct sample *sample)
{
    struct vec peers = {0};
    save_flakes(db, sample, NULL);
    if (sample->commit)
        samples_load(db, sample->failures_digest ? PEERS("") : PEERS(" AND failures_digest <> 0"),
                     SQL_VALUES(SQL_INT(sample->track_id), SQL_TEXT(sample->commit),
                                SQL_INT(sample->failures_digest), SQL_INT(sample->shard),
                                SQL_INT(sample->shards), SQL_INT(sample->device_id),
                                SQL_TEXT(sample->selector), SQL_TEXT(sample->group),
                                SQL_INT(sample->setup_digest), SQL_TEXT(sample->git_revision)),
                     &peers);
    for (size_t i = 0; i < peers.count; i++) {
        if (samples_share_environment(sample, peers.items[i])) {
            save_flakes(db, sample, peers.items[i]);
            save_flakes(db, peers.items[i], sample);
        }
    }
    samples_free(&peers);
}

void sample_draft_save(struct db *db, struct sample_draft *draft, const struct sample *sums)
{
    struct sample *sample = &draft->sample;
    sample->names_digest = sums->names_digest;
    sample->skips_digest = sums->skips_digest;
    sample->failures_digest = sums->failures_digest;
    sample->unnamed_passes = sums->unnamed_passes;
    sample->unnamed_failures = sums->unnamed_failures;
    /* The device may have had another driver when the attempt started. */
    json_t *revision = db_object(
        db, "SELECT attrs AS 'attrs{}' FROM device_revisions WHERE device_id = ? AND revision = ?",
        SQL_VALUES(SQL_INT(sample->device_id), SQL_INT(draft->device_revision)));
    sample->attrs = json_object_get(revision, "attrs");
    sample->suite_id = intern(db, "SELECT id FROM suites WHERE project = ? AND name = ?",
                              "INSERT INTO suites VALUES (NULL, ?, ?)",
                              SQL_VALUES(SQL_TEXT(draft->project), SQL_TEXT(sample->suite)));
    sample->track_id = intern(
        db,
        "SELECT id FROM tracks WHERE suite_id = ? AND model = ? AND platform = ? AND driver = ?",
        "INSERT INTO tracks VALUES (NULL, ?, ?, ?, ?)",
        SQL_VALUES(SQL_INT(sample->suite_id), TRACK_VALUES(sample->attrs)));
    if (!draft->dirty)
        find_flakes(db, sample);
    int64_t first_run = db_integer(
        db,
        "SELECT id FROM runs INDEXED BY runs_of_commit"
        " WHERE project = ? AND branch = ? AND commit_id = ? ORDER BY id LIMIT 1",
        SQL_VALUES(SQL_TEXT(draft->project), SQL_TEXT(sample->branch), SQL_TEXT(sample->commit)));
    db_run(db, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           SQL_VALUES(SQL_INT(sample->attempt_id), SQL_INT(sample->suite_id),
                      SQL_INT(sample->track_id), SQL_INT(sample->run_id), SQL_TEXT(sample->branch),
                      SQL_TEXT(sample->commit), SQL_INT(first_run ? first_run : sample->run_id),
                      SQL_INT(sample->setup_digest), SQL_INT(sample->verdict == VERDICT_PASSED),
                      SQL_INT(sample->unnamed_passes), SQL_INT(sample->unnamed_failures),
                      SQL_INT(sample->names_digest), SQL_INT(sample->skips_digest),
                      SQL_INT(sample->failures_digest), SQL_INT(sample->device_id),
                      SQL_TEXT(draft->run_branch), SQL_TEXT(sample->git_revision)));
    json_decref(revision);
}

void sample_draft_free(struct sample_draft *draft)
{
    if (draft)
        json_decref(draft->sample.row);
    free(draft);
}
