#include "server/db/queries/test_history.h"

#include <string.h>

#include "common/triage/triage.h"
#include "common/util/text.h"
#include "server/db/db.h"
#include "server/db/queries/lookups.h"

#define NAMES_READ 200000
#define NAMES_PER_QUERY 500
#define JOBS_READ 20000

static bool name_matches(const char *pattern, const char *name)
{
    if (strstr(name, "unnamed test "))
        return false;
    if (!pattern)
        return true;
    return strcasestr(name, pattern) ||
           (strpbrk(pattern, "*?") && test_name_matches(pattern, name));
}

struct name_page {
    const struct query_parameters *parameters;
    json_t *tests;
    int64_t read, last_id;
};

static bool is_full(const struct name_page *page)
{
    return (int64_t)json_array_size(page->tests) >= page->parameters->limit ||
           page->read >= NAMES_READ;
}

/* Continues after the test whose id is `after`, or starts at the beginning if that is 0. */
static void add_names(struct db *db, struct name_page *page, const json_t *suite, int64_t after)
{
    for (int64_t count = NAMES_PER_QUERY; count == NAMES_PER_QUERY && !is_full(page);) {
        sqlite3_stmt *rows = db_query(
            db,
            "SELECT id, project, suite, name FROM visible_tests WHERE project = ? AND suite = ?"
            " AND name > ifnull((SELECT name FROM tests WHERE id = ?), '') ORDER BY name LIMIT ?",
            SQL_VALUES(SQL_TEXT(json_get_text(suite, "project")),
                       SQL_TEXT(json_get_text(suite, "name")), SQL_INT(after),
                       SQL_INT(NAMES_PER_QUERY)));
        for (count = 0; db_next(db, rows); count++) {
            if (is_full(page))
                continue;
            page->read++;
            page->last_id = after = sqlite3_column_int64(rows, 0);
            if (name_matches(page->parameters->text, db_text(rows, 3)))
                json_array_append_new(page->tests, db_row_to_json(rows));
        }
    }
}

static bool is_of_suite(const json_t *test, const json_t *suite)
{
    return text_equal(json_get_text(test, "project"), json_get_text(suite, "project")) &&
           text_equal(json_get_text(test, "suite"), json_get_text(suite, "name"));
}

static json_t *tests_named(struct db *db, const struct query_parameters *parameters)
{
    return db_array(
        db,
        "SELECT t.id, t.project, t.suite, t.name FROM suites u CROSS JOIN visible_tests t"
        "  ON t.project = u.project AND t.suite = u.name AND t.name = ?"
        " WHERE u.project = ifnull(?, u.project) AND u.name = ifnull(?, u.name)",
        SQL_VALUES(SQL_TEXT(parameters->name), SQL_TEXT(parameters->project),
                   SQL_TEXT(parameters->suite)));
}

json_t *query_test_names(struct db *db, const struct query_parameters *parameters)
{
    if (parameters->name)
        return json_pack("{s:o}", "tests", tests_named(db, parameters));
    struct name_page page = {parameters, json_array()};
    json_t *suites = lookup_suites(db, parameters);
    json_t *last = lookup_test(db, parameters->cursor);
    bool started = !parameters->cursor;
    for (size_t i = 0; i < json_array_size(suites); i++) {
        const json_t *suite = json_array_get(suites, i);
        bool resume_count = last && is_of_suite(last, suite);
        started |= resume_count;
        if (started)
            add_names(db, &page, suite, resume_count ? parameters->cursor : 0);
    }
    json_t *result = json_pack("{s:o}", "tests", page.tests);
    if (is_full(&page))
        json_set_int(result, "next", page.last_id);
    json_decref(last);
    json_decref(suites);
    return result;
}

/* ---- One test's results ---- */

/* clang-format off */

/* Selects the attempts that a page may read, newest first. None is older than the test. */
#define CANDIDATES(columns, filter) \
    "SELECT " columns " FROM job_results WHERE suite_id = ?2 AND " filter " AND attempt_id < ?3" \
    "  AND attempt_id >= (SELECT since_attempt FROM tests WHERE id = ?1) ORDER BY attempt_id DESC"

#define RESULTS(filter) \
    "SELECT a.started_at, s.attempt_id AS cursor, s.run_id AS run, a.job_id AS job, n.branch," \
    "  n.commit_id AS 'commit', n.dirty AS 'dirty?', a.finished_at," \
    "  a.device_id || ' ' || a.device_revision AS device, status, marks, microseconds," \
    "  message, kind, CAST(nullif(f.signature, 0) AS TEXT) AS signature, drift," \
    "  (SELECT 1 FROM flakes WHERE signature = f.signature AND test_id = ?1" \
    "    AND attempt_id = s.attempt_id) AS 'flake?'" \
    " FROM (" CANDIDATES("attempt_id, run_id", filter) " LIMIT ?4) s" \
    " CROSS JOIN results r ON r.attempt_id = s.attempt_id AND r.test_id = ?1" \
    " CROSS JOIN attempts a ON a.id = s.attempt_id CROSS JOIN runs n ON n.id = s.run_id" \
    " LEFT JOIN failures f INDEXED BY failures_by_test" \
    "  ON f.test_id = ?1 AND f.attempt_id = s.attempt_id" \
    " WHERE NOT marks & 1" /* unnamed */ " AND (?6 IS NULL OR n.branch = ?6) LIMIT ?7"

/* Selects the attempt at which the page reaches its read limit, if it does. */
#define LAST_CANDIDATE(filter) CANDIDATES("attempt_id", filter) " LIMIT min(?7, 1) OFFSET ?4 - 1"

static const struct history_statements {
    const char *results, *last_candidate;
} OF_ALL = {RESULTS("true"), LAST_CANDIDATE("true")},
  OF_DEVICE = {RESULTS("device_id = ?5"), LAST_CANDIDATE("device_id = ?5")},
  OF_BRANCH = {RESULTS("run_branch = ?6"), LAST_CANDIDATE("run_branch = ?6")};

/* clang-format on */

/* Looks up each device revision once, since many results share one. */
static void add_devices(struct db *db, const json_t *results, bool brief)
{
    json_t *devices = json_object();
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        const char *key = json_get_text(result, "device");
        json_t *device = json_incref(json_object_get(devices, key));
        if (!device) {
            device = lookup_device_at(db, json_get_int(result, "cursor"));
            json_object_set_new(devices, key,
                                brief ? json_pack("{s:O}", "id", json_object_get(device, "id"))
                                      : json_incref(device));
        }
        json_object_set_new(result, "device", device);
    }
    json_decref(devices);
}

/*
 * Returns true if there are more rows before *since. Attempt ids increase with their start times,
 * so the first attempt that started too early ends the period.
 */
static bool add_results(struct db *db, sqlite3_stmt *rows, int64_t days, int64_t *since,
                        json_t *results)
{
    while (db_next(db, rows)) {
        int64_t started_at = sqlite3_column_int64(rows, 0);
        if (days && started_at < *since) {
            if (json_array_size(results)) {
                sqlite3_reset(rows);
                return true;
            }
            *since = query_start_of_days(days, started_at);
        }
        json_t *result = db_row_to_json(rows);
        json_object_del(result, "started_at");
        json_array_append_new(results, result);
    }
    return false;
}

json_t *query_test_results(struct db *db, const struct query_parameters *parameters)
{
    json_t *test = lookup_test(db, parameters->id);
    if (!test)
        return NULL;
    int64_t before = query_id_bound(parameters);
    int64_t suite_id = db_integer(db, "SELECT id FROM suites WHERE project = ? AND name = ?",
                                  SQL_VALUES(SQL_TEXT(json_get_text(test, "project")),
                                             SQL_TEXT(json_get_text(test, "suite"))));
    const struct history_statements *sql = parameters->device   ? &OF_DEVICE
                                           : parameters->branch ? &OF_BRANCH
                                                                : &OF_ALL;
    const struct sql_value *values = SQL_VALUES(
        SQL_INT(parameters->id), SQL_INT(suite_id), SQL_INT(before), SQL_INT(JOBS_READ),
        SQL_INT(parameters->device), SQL_TEXT(parameters->branch), SQL_INT(parameters->limit));
    json_t *results = json_array();
    int64_t since = parameters->since;
    bool has_older =
        add_results(db, db_query(db, sql->results, values), parameters->days, &since, results);
    size_t count = json_array_size(results);
    int64_t next = has_older || (int64_t)count == parameters->limit
                       ? json_get_int(json_array_get(results, count - 1), "cursor")
                       : db_integer(db, sql->last_candidate, values);
    add_devices(db, results, parameters->brief);
    for (size_t i = 0; i < count; i++)
        query_format_result(json_array_get(results, i));
    json_t *page = json_pack("{s:o, s:o}", "test", test, "results", results);
    if (parameters->days)
        json_set_int(page, "since", since);
    if (next)
        json_set_int(page, "next", next);
    return page;
}
