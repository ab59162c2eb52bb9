#include "server/db/queries/missing_tool.h"

#include "common/triage/triage.h"

json_t *missing_tool_attempts(struct db *db, int64_t run_id, int64_t job_id)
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

json_t *missing_tool_failure(struct db *db, int64_t attempt_id)
{
    return db_object(
        db,
        "SELECT detail, iif(marks & ?2, NULL, message) AS message"
        " FROM failures JOIN results USING (attempt_id, test_id)"
        " WHERE attempt_id = ?1 AND kind = ?3 ORDER BY position LIMIT 1",
        SQL_VALUES(SQL_INT(attempt_id), SQL_INT(MARK_WHOLE_JOB), SQL_INT(TRIAGE_MISSING_MODULE)));
}
