#include "server/db/queries/lookups.h"

#include "common/triage/triage.h"
#include "server/db/db.h"

json_t *lookup_run(struct db *db, int64_t run_or_job)
{
    return db_object(db,
                     "SELECT id AS run, main_branch, commit_id AS 'commit', dirty AS 'dirty?',"
                     "  state, verdict FROM runs"
                     " WHERE id = ifnull((SELECT run_id FROM jobs WHERE id = ?1), ?1)",
                     SQL_VALUES(SQL_INT(run_or_job)));
}

json_t *lookup_jobs_without_result(struct db *db, int64_t run_id)
{
    return db_array(db,
                    "SELECT id AS job, suite, state, verdict, reason FROM jobs WHERE run_id = ?"
                    " AND ifnull(verdict, '') NOT IN"
                    "  ('passed', 'failed', 'crashed', 'timeout', 'empty') ORDER BY id",
                    SQL_VALUES(SQL_INT(run_id)));
}

json_t *lookup_devices_in_service(struct db *db)
{
    json_t *devices_in_service = json_array();
    sqlite3_stmt *rows = db_query(
        db,
        "SELECT attrs FROM devices d CROSS JOIN hosts h ON h.id = d.host_id"
        " CROSS JOIN device_revisions v ON v.device_id = d.id AND v.revision = d.revision"
        " WHERE slots AND NOT missing AND health <> 'sick'"
        "  AND ifnull(d.admin_state, 'hold') = 'hold' AND ifnull(h.admin_state, 'hold') = 'hold'",
        NULL);
    while (db_next(db, rows))
        json_array_append_new(devices_in_service, json_loads(db_text(rows, 0), 0, NULL));
    return devices_in_service;
}

json_t *lookup_device_at(struct db *db, int64_t attempt_id)
{
    return db_object(db,
                     "SELECT a.device_id AS id, attrs AS 'attrs{}' FROM attempts a"
                     " CROSS JOIN device_revisions v"
                     "  ON v.device_id = a.device_id AND v.revision = a.device_revision"
                     " WHERE a.id = ?",
                     SQL_VALUES(SQL_INT(attempt_id)));
}

json_t *lookup_test(struct db *db, int64_t test_id)
{
    return db_object(db, "SELECT id, project, suite, name FROM tests WHERE id = ?",
                     SQL_VALUES(SQL_INT(test_id)));
}

json_t *lookup_suites(struct db *db, const struct query_parameters *parameters)
{
    return db_array(db,
                    "SELECT id, project, name FROM suites"
                    " WHERE project = ifnull(?, project) AND name = ifnull(?, name)"
                    " ORDER BY project, name",
                    SQL_VALUES(SQL_TEXT(parameters->project), SQL_TEXT(parameters->suite)));
}

int64_t lookup_latest_run(struct db *db, int64_t suite_id, int64_t device_id)
{
    if (!device_id)
        return db_integer(
            db,
            "SELECT run_id FROM job_results WHERE suite_id = ? ORDER BY attempt_id DESC LIMIT 1",
            SQL_VALUES(SQL_INT(suite_id)));
    return db_integer(db,
                      "SELECT run_id FROM job_results WHERE suite_id = ? AND device_id = ?"
                      " ORDER BY attempt_id DESC LIMIT 1",
                      SQL_VALUES(SQL_INT(suite_id), SQL_INT(device_id)));
}

json_t *lookup_results(struct db *db, int64_t attempt_id, int64_t after, int64_t limit)
{
    return db_array(db,
                    "SELECT r.test_id AS test, name, status, marks, microseconds, message,"
                    "  CASE WHEN status IN (1, 2, 4) THEN" /* failed, crashed or flaky */
                    "   (SELECT detail FROM failures INDEXED BY failures_by_test"
                    "    WHERE test_id = r.test_id AND attempt_id = ?1) END AS detail"
                    " FROM results r CROSS JOIN tests t ON t.id = r.test_id"
                    " WHERE r.attempt_id = ?1 AND r.test_id > ?2"
                    "  AND NOT EXISTS (SELECT 1 FROM staged_results WHERE attempt_id = ?1)"
                    " ORDER BY r.test_id LIMIT ?3",
                    SQL_VALUES(SQL_INT(attempt_id), SQL_INT(after), SQL_INT(limit)));
}

json_t *lookup_flakes(struct db *db, int64_t suite_id, int64_t since)
{
    return db_array(db,
                    "SELECT test_id AS id, count(*) AS flakes, max(at) AS last_at"
                    " FROM (SELECT test_id, at FROM flakes WHERE suite_id = ? AND at >= ?"
                    "  ORDER BY at DESC LIMIT 20000) WHERE test_id GROUP BY test_id",
                    SQL_VALUES(SQL_INT(suite_id), SQL_INT(since)));
}

json_t *lookup_missing_tool_attempts(struct db *db, int64_t run_id, int64_t job_id)
{
    return db_array(
        db,
        "SELECT j.id AS job, j.suite, h.name AS host, a.id AS attempt, a.reason,"
        "  (SELECT missing_tool AND verdict = 'failed' FROM attempts"
        "   WHERE job_id = j.id AND number = j.attempts) AS 'final?'"
        " FROM jobs j CROSS JOIN attempts a ON a.job_id = j.id"
        " CROSS JOIN devices d ON d.id = a.device_id CROSS JOIN hosts h ON h.id = d.host_id"
        " WHERE j.run_id = ?1 AND j.id = ifnull(?2, j.id) AND a.missing_tool"
        " ORDER BY j.id, a.number",
        SQL_VALUES(SQL_INT(run_id), SQL_INT_OR_NULL(job_id)));
}

json_t *lookup_missing_tool_failure(struct db *db, int64_t attempt_id)
{
    return db_object(
        db,
        "SELECT detail, iif(marks & ?2, NULL, message) AS message"
        " FROM failures JOIN results USING (attempt_id, test_id)"
        " WHERE attempt_id = ?1 AND kind = ?3 ORDER BY position LIMIT 1",
        SQL_VALUES(SQL_INT(attempt_id), SQL_INT(MARK_WHOLE_JOB), SQL_INT(TRIAGE_MISSING_MODULE)));
}
