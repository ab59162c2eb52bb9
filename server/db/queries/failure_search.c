#include "server/db/queries/failure_search.h"

#include <stdlib.h>
#include <string.h>

#include "common/triage/triage.h"
#include "common/util/text.h"
#include "server/db/db.h"
#include "server/db/queries/lookups.h"
#include "server/db/results/failure_index.h"

/* This is about 50 ms of work. */
#define FAILURES_READ 20000
/* Looking at an attempt costs about as much as reading this many of its failures. */
#define ATTEMPT_COST 5
#define JOBS_COUNTED 20000
/* If a suite has more than JOBS_COUNTED jobs, only this many are read to find its devices. */
#define JOBS_SAMPLED 2000

struct search {
    struct db *db;
    const struct query_parameters *parameters;
    sqlite3_stmt *candidates; /* rows of failure_index, or NULL if it is not used */
    int64_t first;            /* the period's first attempt */
    int64_t cost;
};

/* Attempt ids increase with their start times, so this is a binary search over the ids. */
static int64_t first_attempt_since(struct db *db, int64_t since)
{
    int64_t low = 0, high = since ? db_integer(db, "SELECT max(id) + 1 FROM attempts", NULL) : 0;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (db_integer(db, "SELECT started_at FROM attempts WHERE id >= ? ORDER BY id LIMIT 1",
                       SQL_VALUES(SQL_INT(middle))) < since)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the next candidate attempt, or 0. */
static int64_t attempt_before(const struct search *search, int64_t before)
{
    if (search->candidates)
        return db_next(search->db, search->candidates) ? sqlite3_column_int64(search->candidates, 0)
                                                       : 0;
    int64_t signature = search->parameters->signature;
    if (signature)
        return db_integer(
            search->db,
            "SELECT max(attempt_id) FROM failures WHERE signature = ? AND attempt_id < ?",
            SQL_VALUES(SQL_INT(signature), SQL_INT(before)));
    return db_integer(search->db,
                      "SELECT attempt_id FROM failures WHERE attempt_id < ?"
                      " ORDER BY attempt_id DESC LIMIT 1",
                      SQL_VALUES(SQL_INT(before)));
}

/* Returns NULL unless the attempt is its job's last. */
static json_t *job_of(struct db *db, int64_t attempt_id)
{
    return db_object(db,
                     "SELECT s.run_id AS run, a.job_id AS job, s.suite_id, u.project,"
                     "  u.name AS suite, r.branch, r.commit_id AS 'commit', a.started_at,"
                     "  a.reason"
                     " FROM job_results s CROSS JOIN attempts a ON a.id = s.attempt_id"
                     " CROSS JOIN suites u ON u.id = s.suite_id"
                     " CROSS JOIN runs r ON r.id = s.run_id WHERE s.attempt_id = ?",
                     SQL_VALUES(SQL_INT(attempt_id)));
}

static bool passes_filters(const json_t *job, const struct query_parameters *parameters)
{
    const char *const filters[][2] = {{"project", parameters->project},
                                      {"suite", parameters->suite},
                                      {"branch", parameters->branch}};
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        if (filters[i][1] && !text_equal(filters[i][1], json_get_text(job, filters[i][0])))
            return false;
    }
    return job && json_get_int(job, "started_at") >= parameters->since;
}

static bool contains_text(const char *text, const char *text_sought)
{
    return text && strcasestr(text, text_sought);
}

/* Adds the number of matching failures and the first of them to job. Returns false if none. */
static bool add_failures(struct search *search, int64_t attempt_id, json_t *job)
{
    const char *text_sought = search->parameters->text;
    const struct sql_value *values =
        SQL_VALUES(SQL_INT(attempt_id), SQL_INT(search->parameters->signature));
    /* clang-format off */
#define FAILURES(index, condition) \
    "SELECT test_id, status, message, kind, signature, detail FROM failures f" index \
    " CROSS JOIN results USING (attempt_id, test_id) WHERE f.attempt_id = ?1 AND " condition
    sqlite3_stmt *rows = db_query(
        search->db,
        text_sought ? FAILURES("", "NOT ?2 ORDER BY position")
              : FAILURES(" INDEXED BY failures_by_signature", "signature = ?2"),
        values);
    /* clang-format on */
    /* A timeout or a signal is in the job's reason, and belongs to the test that was running. */
    bool in_reason = text_sought && contains_text(json_get_text(job, "reason"), text_sought);
    int64_t count = 0, test_id = 0;
    for (; db_next(search->db, rows); search->cost++) {
        if (text_sought && !contains_text(db_text(rows, 2), text_sought) &&
            !contains_text(db_text(rows, 5), text_sought) &&
            !(in_reason && sqlite3_column_int(rows, 1) == TEST_CRASHED))
            continue;
        if (count++)
            continue;
        test_id = sqlite3_column_int64(rows, 0);
        json_set_text(job, "message", db_text(rows, 2));
        json_set_text(job, "kind", TRIAGE_KIND_NAMES[sqlite3_column_int(rows, 3)]);
        json_set_text(job, "signature", sqlite3_column_int64(rows, 4) ? db_text(rows, 4) : NULL);
    }
    json_t *test = count ? lookup_test(search->db, test_id) : NULL;
    json_set_text(job, "test", json_get_text(test, "name"));
    json_set_int(job, "failures", count);
    json_decref(test);
    return count > 0;
}

#define JOBS_BETWEEN                                                                               \
    " FROM job_results WHERE suite_id = ?1 AND attempt_id >= ?2 AND attempt_id < ?3"

/*
 * Counts a suite's jobs in a range of attempts, by device. If there are too many, counts only the
 * latest and returns false.
 */
static bool count_jobs(const struct search *search, int64_t suite_id, int64_t from, int64_t before,
                       json_t *jobs)
{
    bool all_counted = !db_integer(
        search->db, "SELECT 1" JOBS_BETWEEN " LIMIT 1 OFFSET ?4",
        SQL_VALUES(SQL_INT(suite_id), SQL_INT(from), SQL_INT(before), SQL_INT(JOBS_COUNTED)));
    json_t *rows = db_array(
        search->db,
        "SELECT v.attrs AS 'attrs{}',"
        "  sum((?5 IS NULL OR r.branch IS ?5) AND a.started_at >= ?6) AS count"
        " FROM (SELECT attempt_id, run_id" JOBS_BETWEEN " ORDER BY attempt_id DESC LIMIT ?4) s"
        " CROSS JOIN attempts a ON a.id = s.attempt_id CROSS JOIN runs r ON r.id = s.run_id"
        " CROSS JOIN device_revisions v"
        "  ON v.device_id = a.device_id AND v.revision = a.device_revision"
        " GROUP BY a.device_id, a.device_revision",
        SQL_VALUES(SQL_INT(suite_id), SQL_INT(from), SQL_INT(before),
                   SQL_INT(all_counted ? JOBS_COUNTED : JOBS_SAMPLED),
                   SQL_TEXT(search->parameters->branch), SQL_INT(search->parameters->since)));
    json_array_extend(jobs, rows);
    json_decref(rows);
    return all_counted;
}

static void add_jobs(const struct search *search, int64_t from, int64_t before, json_t *page)
{
    const json_t *matches = json_object_get(page, "matches");
    json_t *jobs = json_array();
    struct map counted = {0};
    bool all_counted = true;
    for (size_t i = 0; i < json_array_size(matches); i++) {
        json_t *match = json_array_get(matches, i);
        int64_t suite_id = json_get_int(match, "suite_id");
        json_object_del(match, "suite_id");
        if (!map_get_id(&counted, suite_id))
            all_counted &= count_jobs(search, suite_id, from, before, jobs);
        map_put_id(&counted, suite_id, match);
    }
    json_object_set_new(page, "jobs", jobs);
    json_object_set_new(page, "all_jobs", json_boolean(all_counted));
    map_free(&counted, NULL);
}

/* Returns the attempt at which the page filled or reached its limit, or 0 if the period ended. */
static int64_t add_matches(struct search *search, int64_t before, json_t *matches)
{
    while ((int64_t)json_array_size(matches) < search->parameters->limit &&
           search->cost < FAILURES_READ && (before = attempt_before(search, before))) {
        json_t *job = job_of(search->db, before);
        search->cost += ATTEMPT_COST;
        /* A wrong clock can mislead the binary search or misdate a job, so both are checked. */
        if (job && before < search->first) {
            if (json_get_int(job, "started_at") < search->parameters->since) {
                json_decref(job);
                return 0;
            }
            search->first = before;
        }
        if (passes_filters(job, search->parameters) && add_failures(search, before, job)) {
            json_object_set_new(job, "device", lookup_device_at(search->db, before));
            json_array_append(matches, job);
        }
        json_decref(job);
    }
    return before;
}

json_t *query_failure_search(struct db *db, const struct query_parameters *parameters)
{
    struct search search = {db, parameters, .first = first_attempt_since(db, parameters->since)};
    int64_t before = query_id_bound(parameters);
    char *trigrams = parameters->text ? failure_index_query(parameters) : NULL;
    if (trigrams)
        search.candidates = db_query(db,
                                     "SELECT rowid FROM failure_index WHERE failure_index MATCH ?"
                                     " AND rowid < ? ORDER BY rowid DESC",
                                     SQL_VALUES(SQL_TEXT(trigrams), SQL_INT(before)));
    json_t *matches = json_array();
    int64_t next = add_matches(&search, before, matches);
    sqlite3_reset(search.candidates);
    free(trigrams);

    json_t *page = json_pack("{s:o}", "matches", matches);
    if (next)
        json_set_int(page, "next", next);
    add_jobs(&search, next ? next : search.first, before, page);
    return page;
}
