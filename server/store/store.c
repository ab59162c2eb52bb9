/* Opening and closing, group commit, and reads with a deadline. */
#include "server/store/store.h"

#include <assert.h>
#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "server/store/batch.h"
#include "server/store/migrate.h"
#include "server/store/workers.h"

#define READER_COUNT 2
#define COLUMN_LIMIT 48
/* An open read keeps the write-ahead log from being reset, so none may last. */
#define READ_DEADLINE (10 * SECOND)
#define STEPS_BETWEEN_DEADLINE_CHECKS 10000

struct store {
    struct db writer_db;
    struct db reader_dbs[READER_COUNT];
    struct workers *writer;
    struct workers *readers;
    struct vec writes;  /* the current batch */
    struct map upserts; /* a table -> its SQL */
    struct histogram commit_durations;
};

struct write {
    void (*call)(struct db *db, void *data);
    void *data;
};

struct batch {
    struct store *store;
    struct vec writes;
    loop_callback *done;
    void *context;
    struct read *read; /* for the writer to run after the commit, or NULL */
    double seconds;    /* that its transaction took, if it was the first in one that wrote */
};

struct statement {
    const char *sql;
    struct sql_value values[]; /* with their own copies of the strings */
};

struct read {
    struct store *store;
    store_query *query;
    struct query_parameters parameters;
    store_answer *answer;
    void *context;
    json_t *result;
    struct error error;
};

/* ---- Writing ---- */

void batch_add_call(struct store *store, void (*call)(struct db *db, void *data), void *data)
{
    struct write *write = mem_alloc(sizeof(*write));
    *write = (struct write){call, data};
    vec_push(&store->writes, write);
}

static void run_statement(struct db *db, void *data)
{
    struct statement *statement = data;
    db_run(db, statement->sql, statement->values);
    for (struct sql_value *value = statement->values; value->type != SQL_END; value++)
        free((char *)value->text);
    free(statement);
}

void batch_add(struct store *store, const char *sql, const struct sql_value *values)
{
    size_t count = 0;
    while (values[count].type != SQL_END)
        count++;
    struct statement *statement = mem_alloc(sizeof(*statement) + (count + 1) * sizeof(*values));
    statement->sql = sql;
    for (size_t i = 0; i < count; i++) {
        statement->values[i] = values[i];
        statement->values[i].text = mem_strdup(values[i].text);
    }
    batch_add_call(store, run_statement, statement);
}

static const char *upsert_for(struct store *store, const char *table, const struct column *columns)
{
    char *sql = map_get(&store->upserts, table);
    if (sql)
        return sql;
    struct buffer names = {0}, marks = {0}, updates = {0};
    for (; columns->name; columns++) {
        buffer_printf(&names, "%s%s", names.length ? ", " : "", columns->name);
        buffer_add(&marks, marks.length ? ", ?" : "?");
        if (!columns->fixed)
            buffer_printf(&updates, "%s%s = excluded.%s", updates.length ? ", " : "", columns->name,
                          columns->name);
    }
    sql = mem_printf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (id) DO UPDATE SET %s", table,
                     names.data, marks.data, updates.data);
    map_put(&store->upserts, table, sql);
    buffer_free(&names);
    buffer_free(&marks);
    buffer_free(&updates);
    return sql;
}

void batch_add_row(struct store *store, const char *table, const struct column *columns)
{
    struct sql_value values[COLUMN_LIMIT + 1];
    size_t count = 0;
    for (; columns[count].name; count++) {
        assert(count < COLUMN_LIMIT);
        values[count] = columns[count].value;
    }
    values[count].type = SQL_END;
    batch_add(store, upsert_for(store, table, columns), values);
}

static void run_read(struct db *db, struct read *read);

static void commit_batches(struct db *db, const struct vec *batches)
{
    uint64_t start = uv_hrtime();
    size_t writes = 0;
    db_run(db, "BEGIN", NULL);
    for (size_t i = 0; i < batches->count; i++) {
        struct batch *batch = batches->items[i];
        writes += batch->writes.count;
        for (size_t j = 0; j < batch->writes.count; j++) {
            struct write *write = batch->writes.items[j];
            write->call(db, write->data);
            free(write);
        }
        vec_free(&batch->writes);
    }
    db_run(db, "COMMIT", NULL);
    if (!db_ok(db))
        log_fatal("cannot commit to the database: %s; check the data folder's disk and start "
                  "again: all that was acknowledged is kept",
                  db->error.message);
    if (writes)
        ((struct batch *)batches->items[0])->seconds = (double)(uv_hrtime() - start) / 1e9;
    for (size_t i = 0; i < batches->count; i++) {
        struct batch *batch = batches->items[i];
        if (batch->read)
            run_read(db, batch->read);
    }
}

static void end_batch(void *task)
{
    struct batch *batch = task;
    if (batch->seconds > 0)
        histogram_add(&batch->store->commit_durations, &HISTOGRAM_BRIEF, batch->seconds);
    if (batch->done)
        batch->done(batch->context);
    free(batch);
}

bool store_has_writes(const struct store *store)
{
    return store->writes.count;
}

static struct batch *close_batch(struct store *store, loop_callback *done, void *context)
{
    struct batch *batch = mem_alloc(sizeof(*batch));
    *batch = (struct batch){store, store->writes, done, context};
    store->writes = (struct vec){0};
    return batch;
}

void store_commit(struct store *store, loop_callback *done, void *context)
{
    struct batch *batch = close_batch(store, done, context);
    if (batch->writes.count || (done && workers_pending(store->writer)))
        workers_give(store->writer, batch);
    else
        end_batch(batch);
}

const struct histogram *store_commit_durations(const struct store *store)
{
    return &store->commit_durations;
}

/* ---- Reading ---- */

static int is_past_deadline(void *deadline)
{
    return clock_steady() > *(const int64_t *)deadline;
}

static void run_read(struct db *db, struct read *read)
{
    int64_t deadline = clock_steady() + READ_DEADLINE;
    sqlite3_progress_handler(db->handle, STEPS_BETWEEN_DEADLINE_CHECKS, is_past_deadline,
                             &deadline);
    db_run(db, "BEGIN", NULL);
    read->result = read->query(db, &read->parameters);
    sqlite3_progress_handler(db->handle, 0, NULL, NULL);

    read->error = db->error;
    db->error.code = ERROR_NONE;
    db_run(db, "ROLLBACK", NULL);
    db->error.code = ERROR_NONE; /* an interrupted read may have rolled back already */
}

static void run_reads(struct db *db, const struct vec *reads)
{
    run_read(db, reads->items[0]);
}

static void end_read(void *task)
{
    struct read *read = task;
    bool failed = read->error.code != ERROR_NONE;
    if (failed) {
        json_decref(read->result);
        error_prefix(&read->error, "cannot read the database");
    }
    read->answer(failed ? NULL : read->result, failed ? &read->error : NULL, read->context);
    free(read);
}

static void start_read(void *task)
{
    workers_give(((struct read *)task)->store->readers, task);
}

void store_read(struct store *store, store_query *query, const struct query_parameters *parameters,
                store_answer *answer, void *context)
{
    struct read *read = mem_alloc(sizeof(*read));
    *read = (struct read){store, query, *parameters, answer, context};
    store_commit(store, start_read, read);
}

void store_read_as(struct store *store, enum read_class class, store_query *query,
                   const struct query_parameters *parameters, store_answer *answer, void *context)
{
    (void)class;
    store_read(store, query, parameters, answer, context);
}

void store_read_back(struct store *store, store_query *query,
                     const struct query_parameters *parameters, store_answer *answer, void *context)
{
    struct read *read = mem_alloc(sizeof(*read));
    *read = (struct read){store, query, *parameters, answer, context};
    struct batch *batch = close_batch(store, end_read, read);
    batch->read = read;
    workers_give(store->writer, batch);
}

/* ---- Lifetime ---- */

static void close_connections(struct store *store)
{
    /* The last connection to close checkpoints, and only the writer's may. */
    for (size_t i = 0; i < READER_COUNT; i++)
        db_close(&store->reader_dbs[i]);
    db_close(&store->writer_db);
    map_free(&store->upserts, free);
    free(store);
}

struct store *store_open(uv_loop_t *loop, const char *path, struct error *error)
{
    static const struct workers_role writer = {commit_batches, end_batch, .greedy = true};
    static const struct workers_role reader = {run_reads, end_read};

    struct store *store = mem_alloc(sizeof(*store));
    struct db *db = &store->writer_db;
    bool ok = db_open(db, path, true) && migrate(db);
    for (size_t i = 0; ok && i < READER_COUNT; i++) {
        db = &store->reader_dbs[i];
        ok = db_open(db, path, false);
    }
    if (!ok) {
        *error = db->error;
        error_prefix(error, "cannot open %s", path);
        close_connections(store);
        return NULL;
    }
    store->writer = workers_start(loop, &writer, &store->writer_db, 1);
    store->readers = workers_start(loop, &reader, store->reader_dbs, READER_COUNT);
    return store;
}

struct db *store_loading_db(struct store *store)
{
    return &store->writer_db;
}

bool store_is_busy(const struct store *store)
{
    return workers_pending(store->writer) || workers_pending(store->readers);
}

void store_close(struct store *store)
{
    workers_stop(store->readers);
    workers_stop(store->writer);
    close_connections(store);
}
