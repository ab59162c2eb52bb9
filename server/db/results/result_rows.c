#include "server/db/results/result_rows.h"

#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/util/buffer.h"
#include "common/util/units.h"
#include "server/db/results/failure_index.h"

/* The cache holds about 100,000 names. Further names are looked up in the table each time. */
#define CACHE_BYTES (16 * MIB)
#define CACHE_ENTRY_BYTES 80
/* A full cache is emptied after this many misses per entry, so that unused names are evicted. */
#define CACHE_MISSES_PER_ENTRY 8

/* ---- Names ---- */

static int64_t find_test(struct db *db, const struct result_batch *batch, const char *name)
{
    return db_integer(db, "SELECT id FROM tests WHERE project = ? AND suite = ? AND name = ?",
                      SQL_VALUES(SQL_TEXT(batch->project), SQL_TEXT(batch->suite), SQL_TEXT(name)));
}

static int64_t find_or_add_test(struct db *db, const struct result_batch *batch, const char *name)
{
    int64_t id = find_test(db, batch, name);
    if (id)
        return id;
    /* since_attempt is the oldest open attempt, because it may still report this test too. */
    db_run(db,
           "INSERT INTO tests VALUES (NULL, ?, ?, ?, min(?4, ifnull((SELECT min(id)"
           "  FROM attempts INDEXED BY attempts_open WHERE state <> 'done'), ?4)))",
           SQL_VALUES(SQL_TEXT(batch->project), SQL_TEXT(batch->suite), SQL_TEXT(name),
                      SQL_INT(batch->attempt_id)));
    return sqlite3_last_insert_rowid(db->handle);
}

/* Entries never become stale, because tests are never deleted and a rollback empties the cache. */
static void cache_test_id(struct db *db, const struct buffer *key, int64_t id)
{
    struct test_id_cache *cache = &db->tests;
    if (cache->bytes >= CACHE_BYTES) {
        if (++cache->misses < CACHE_MISSES_PER_ENTRY * cache->ids.count)
            return;
        db_clear_test_ids(db);
    }
    int64_t *copy = mem_alloc(sizeof(*copy));
    *copy = id;
    map_put(&cache->ids, key->data, copy);
    cache->bytes += key->length + CACHE_ENTRY_BYTES;
}

/* key holds the project and the suite. It is restored before the function returns. */
static int64_t id_of_test(struct db *db, const struct result_batch *batch, struct buffer *key,
                          const char *name)
{
    size_t length = key->length;
    buffer_add(key, name);
    const int64_t *known = map_get(&db->tests.ids, key->data);
    int64_t id = known ? *known : find_or_add_test(db, batch, name);
    if (!known)
        cache_test_id(db, key, id);
    buffer_truncate(key, length);
    return id;
}

/* ---- Rows ---- */

/*
 * Starting a statement costs more than inserting a row, so each statement inserts 16 rows. With OR
 * FAIL, SQLite needs no statement journal. Any failure rolls back the whole transaction anyway.
 */
#define ROWS_PER_INSERT 16
#define COLUMNS 5
#define INSERT "INSERT OR FAIL INTO results VALUES "
#define ROW "(?1, ?, ?, ?, ?, ?)"
#define FOUR(text) text ", " text ", " text ", " text

/* The parameters of one INSERT: the attempt id, followed by the columns of each pending row. */
struct pending_rows {
    struct sql_value values[1 + ROWS_PER_INSERT * COLUMNS + 1];
    size_t count;
};

static void add_row(struct db *db, struct pending_rows *rows, const struct test_result *test,
                    int64_t test_id)
{
    struct sql_value *row = &rows->values[1 + rows->count * COLUMNS];
    row[0] = (struct sql_value)SQL_INT(test_id);
    row[1] = (struct sql_value)SQL_INT(test->status);
    row[2] = (struct sql_value)SQL_INT(test->notes.marks | (test->unnamed ? MARK_UNNAMED : 0));
    row[3] = (struct sql_value)SQL_INT_IF(test->microseconds >= 0, test->microseconds);
    row[4] = (struct sql_value)SQL_TEXT(test->message);
    rows->count = (rows->count + 1) % ROWS_PER_INSERT;
    if (!rows->count)
        db_run(db, INSERT FOUR(FOUR(ROW)), rows->values);
}

static void insert_remaining_rows(struct db *db, const struct pending_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct sql_value *row = &rows->values[1 + i * COLUMNS];
        db_run(db, INSERT ROW, SQL_VALUES(rows->values[0], row[0], row[1], row[2], row[3], row[4]));
    }
}

static bool has_failure_row(const struct test_result *test)
{
    return test_status_is_failing(test->status) || test->status == TEST_FLAKY;
}

static void insert_failure(struct db *db, int64_t attempt_id, size_t position,
                           const struct test_result *test, int64_t test_id)
{
    const struct test_notes *notes = &test->notes;
    db_run(db, "INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
           SQL_VALUES(SQL_INT(attempt_id), SQL_INT(position), SQL_INT(test_id),
                      SQL_INT(notes->kind), SQL_INT(notes->signature),
                      SQL_INT_OR_NULL(notes->cause), SQL_REAL_OR_NULL(notes->drift),
                      SQL_TEXT(test->detail)));
}

static const struct test_result *result_at(const struct result_batch *batch, size_t index)
{
    const struct vec *tests = &batch->results->tests;
    return index < tests->count ? tests->items[index] : batch->results->whole;
}

void result_rows_insert(struct db *db, struct result_batch *batch, uint64_t deadline)
{
    struct result_progress *progress = &batch->progress;
    struct pending_rows rows = {{SQL_INT(batch->attempt_id)}};
    struct buffer key = {0};
    buffer_printf(&key, "%zu %zu %s%s", strlen(batch->project), strlen(batch->suite),
                  batch->project, batch->suite);
    while (progress->count < batch->count && db_ok(db)) {
        const struct test_result *test = result_at(batch, progress->count++);
        int64_t test_id = id_of_test(db, batch, &key, test->name);
        add_row(db, &rows, test, test_id);
        if (has_failure_row(test)) {
            insert_failure(db, batch->attempt_id, progress->count, test, test_id);
            failure_texts_add(&batch->texts, test);
        }
        job_result_draft_add_test(&progress->sums, test, test_id);
        if (!rows.count && uv_hrtime() > deadline)
            break;
    }
    insert_remaining_rows(db, &rows);
    buffer_free(&key);
}

/* ---- Size ---- */

#define RESULTS_SAMPLED 256
/* The sizes of rows without their text, including their index entries. */
#define RESULT_BYTES 20
#define FAILURE_BYTES 100
#define NAME_BYTES 32
/* Pages are not filled completely. */
#define PAGE_OVERHEAD 1.15

int64_t result_rows_estimate(struct db *db, const struct result_batch *batch)
{
    size_t sampled = batch->count < RESULTS_SAMPLED ? batch->count : RESULTS_SAMPLED;
    size_t prefix = strlen(batch->project) + strlen(batch->suite);
    double bytes = (double)batch->results->text_bytes;
    for (size_t i = 0; i < sampled; i++) {
        const struct test_result *test = result_at(batch, i * batch->count / sampled);
        size_t size = RESULT_BYTES + (has_failure_row(test) ? FAILURE_BYTES : 0);
        if (!find_test(db, batch, test->name)) /* the table and its index each hold the name */
            size += NAME_BYTES + 2 * (prefix + strlen(test->name));
        bytes += (double)size * (double)batch->count / (double)sampled;
    }
    int64_t reusable = db_integer(
        db, "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size", NULL);
    int64_t total = (int64_t)(bytes * PAGE_OVERHEAD);
    return total > reusable ? total - reusable : 0;
}

/* ---- Staged rows ---- */

#define ROWS_PER_DELETE 1000

void result_rows_mark_staged(struct db *db, const struct result_batch *batch)
{
    db_run(
        db,
        "INSERT OR IGNORE INTO staged_results"
        " VALUES (?, ?, ?, ifnull((SELECT max(id) FROM tests), 0) + 1)",
        SQL_VALUES(SQL_INT(batch->attempt_id), SQL_TEXT(batch->project), SQL_TEXT(batch->suite)));
}

bool result_rows_are_staged(struct db *db, int64_t attempt_id)
{
    return db_integer(db, "SELECT 1 FROM staged_results WHERE attempt_id = ?",
                      SQL_VALUES(SQL_INT(attempt_id)));
}

void result_rows_unmark_staged(struct db *db, int64_t attempt_id)
{
    db_run(db, "DELETE FROM staged_results WHERE attempt_id = ?", SQL_VALUES(SQL_INT(attempt_id)));
}

int64_t result_rows_remove_staged(struct db *db, int64_t attempt_id)
{
    const struct sql_value *values = SQL_VALUES(SQL_INT(attempt_id), SQL_INT(ROWS_PER_DELETE));
    db_run(db,
           "DELETE FROM failures WHERE attempt_id = ?1 AND position IN"
           " (SELECT position FROM failures WHERE attempt_id = ?1 LIMIT ?2)",
           values);
    int64_t removed = sqlite3_changes(db->handle);
    db_run(db,
           "DELETE FROM results WHERE attempt_id = ?1 AND test_id IN"
           " (SELECT test_id FROM results WHERE attempt_id = ?1 LIMIT ?2)",
           values);
    return db_ok(db) ? removed + sqlite3_changes(db->handle) : 0;
}
