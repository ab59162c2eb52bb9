/* Removes the oldest passes and skips, audit entries, triggers and events, a batch at a time. */
#include "server/store/batch.h"

#define ROWS_AT_ONCE 5000
#define ATTEMPTS_AT_ONCE 200

static bool is_too_large(struct db *db, int64_t cap)
{
    return cap && db_integer(db,
                             "SELECT (page_count - freelist_count) * page_size"
                             " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                             NULL) > cap;
}

/* Attempts go in order. One whose job is open stops the rest, since a rerun may need it. */
static int64_t next_due(struct db *db, const struct pruning *pruning)
{
    int64_t before = is_too_large(db, pruning->cap) ? INT64_MAX : pruning->before;
    return db_integer(db,
                      "SELECT a.id FROM attempts a JOIN jobs j ON j.id = a.job_id"
                      " WHERE a.id = (SELECT pruned_up_to + 1 FROM retention)"
                      "  AND j.state = 'done' AND a.finished_at < ?",
                      SQL_VALUES(SQL_INT(before)));
}

static void prune(struct db *db, void *data)
{
    struct pruning *pruning = data;
    for (int i = 0; i < ATTEMPTS_AT_ONCE && pruning->removed < ROWS_AT_ONCE; i++) {
        int64_t id = next_due(db, pruning);
        int64_t room = ROWS_AT_ONCE - pruning->removed;
        pruning->more = id != 0;
        if (!id)
            return;
        db_run(db, "UPDATE attempts SET pruned = 1 WHERE id = ?", SQL_VALUES(SQL_INT(id)));
        /* Or a test that passed there would read as one that did not run. */
        db_run(db, "DELETE FROM samples WHERE attempt_id = ?", SQL_VALUES(SQL_INT(id)));
        db_run(db, "DELETE FROM flakes WHERE attempt_id = ?", SQL_VALUES(SQL_INT(id)));
        db_run(db,
               "DELETE FROM results WHERE attempt_id = ?1 AND test_id IN (SELECT test_id"
               " FROM results WHERE attempt_id = ?1 AND status IN (?2, ?3) LIMIT ?4)",
               SQL_VALUES(SQL_INT(id), SQL_INT(TEST_PASSED), SQL_INT(TEST_SKIPPED), SQL_INT(room)));
        int64_t removed = sqlite3_changes(db->handle);
        pruning->removed += removed;
        if (removed < room)
            db_run(db, "UPDATE retention SET pruned_up_to = ?", SQL_VALUES(SQL_INT(id)));
    }
}

void store_prune_results(struct store *store, struct pruning *pruning)
{
    batch_add_call(store, prune, pruning);
}

/* sql takes a time and a limit. */
static void prune_rows(struct db *db, struct pruning *pruning, const char *sql)
{
    db_run(db, sql, SQL_VALUES(SQL_INT(pruning->before), SQL_INT(ROWS_AT_ONCE)));
    pruning->removed = sqlite3_changes(db->handle);
    pruning->more = pruning->removed > 0;
}

static void prune_audit(struct db *db, void *pruning)
{
    prune_rows(db, pruning,
               "DELETE FROM audit WHERE at < ?1"
               " AND id IN (SELECT id FROM audit WHERE id > 0 ORDER BY id LIMIT ?2)");
}

static void prune_triggers(struct db *db, void *pruning)
{
    prune_rows(db, pruning,
               "DELETE FROM triggers WHERE id IN (SELECT t.id FROM projects p"
               " CROSS JOIN triggers t INDEXED BY triggers_by_time"
               "  ON t.project = p.name AND t.at < ?1 LEFT JOIN runs r ON r.id = t.run_id"
               " WHERE t.state NOT IN ('pending', 'held') AND ifnull(r.state, 'done') = 'done'"
               " LIMIT ?2)");
}

/* Each device keeps its last, which tells since when it is as it is. */
static void prune_events(struct db *db, void *pruning)
{
    prune_rows(db, pruning,
               "DELETE FROM device_events WHERE at < ?1 AND id IN (SELECT id FROM device_events e"
               " WHERE id > 0 AND EXISTS (SELECT 1 FROM device_events"
               "  WHERE device_id = e.device_id AND id > e.id) ORDER BY id LIMIT ?2)");
}

void store_prune_audit(struct store *store, struct pruning *pruning)
{
    batch_add_call(store, prune_audit, pruning);
}

void store_prune_triggers(struct store *store, struct pruning *pruning)
{
    batch_add_call(store, prune_triggers, pruning);
}

void store_prune_events(struct store *store, struct pruning *pruning)
{
    batch_add_call(store, prune_events, pruning);
}
