/* Runs reads under a deadline, each on the threads of its class. */
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/util/units.h"
#include "server/db/store_state.h"

/* An open read keeps the write-ahead log from being reset, so none may last. */
#define READ_DEADLINE (10 * SECOND)
#define STEPS_BETWEEN_DEADLINE_CHECKS 10000
/* Past this size, background writes get a pause between analyses in which the log can be reset. */
#define LOG_SIZE_LIMIT (64 * MIB)

struct read {
    struct store *store;
    enum read_class class;
    store_query *query;
    struct query_parameters parameters;
    store_read_done *answer;
    void *context;
    json_t *result;
    struct error error;
};

static int is_past_deadline(void *deadline)
{
    return clock_monotonic() > *(const int64_t *)deadline;
}

void reads_run(struct db *db, struct read *read)
{
    int64_t deadline = clock_monotonic() + READ_DEADLINE;
    sqlite3_progress_handler(db->handle, STEPS_BETWEEN_DEADLINE_CHECKS, is_past_deadline,
                             &deadline);
    db_run(db, "BEGIN", NULL);
    read->result = read->query(db, &read->parameters);
    sqlite3_progress_handler(db->handle, 0, NULL, NULL);
    read->error = db->error;
    db_rollback(db);
}

static void run_first(void *db, const struct vec *reads)
{
    reads_run(db, reads->items[0]);
}

static void end_read(void *task)
{
    struct read *read = task;
    bool failed = read->error.code != ERROR_NONE;
    if (failed) {
        json_decref(read->result);
        error_prefix(&read->error, "cannot read the database");
    }
    reads_continue(read->store);
    read->answer(failed ? NULL : read->result, failed ? &read->error : NULL, read->context);
    free(read);
}

void reads_continue(struct store *store)
{
    struct vec *waiting = &store->waiting_analyses;
    struct workers *readers = store->readers[POOL_ANALYSIS];
    struct error error;
    if (!waiting->count ||
        (store->background.count && checkpointer_log_size(store->checkpointer) > LOG_SIZE_LIMIT &&
         store_check_writable(store, &error)))
        return;
    while (waiting->count && workers_pending(readers) < READERS_PER_POOL) {
        struct read *read = waiting->items[0];
        vec_remove(waiting, read);
        workers_submit(readers, read);
    }
}

static void start_read(void *task)
{
    struct read *read = task;
    struct store *store = read->store;
    if (read->class == READ_ANALYSIS) {
        vec_push(&store->waiting_analyses, read);
        reads_continue(store);
    } else {
        workers_submit(store->readers[read->class == READ_LOOKUP ? POOL_LOOKUP : POOL_NORMAL], read);
    }
}

static void start_read_regardless(const struct error *stall, void *read)
{
    (void)stall;
    start_read(read);
}

void store_read_as(struct store *store, enum read_class class, store_query *query,
                   const struct query_parameters *parameters, store_read_done *answer, void *context)
{
    struct read *read = mem_alloc(sizeof(*read));
    *read = (struct read){store, class, query, *parameters, answer, context};
    if (class == READ_AFTER_COMMIT)
        store_commit(store, start_read, read);
    else
        store_commit_unless_stalled(store, start_read_regardless, read);
}

void store_read(struct store *store, store_query *query, const struct query_parameters *parameters,
                store_read_done *answer, void *context)
{
    store_read_as(store, READ_NORMAL, query, parameters, answer, context);
}

void store_read_back(struct store *store, store_query *query,
                     const struct query_parameters *parameters, store_read_done *answer, void *context)
{
    struct read *read = mem_alloc(sizeof(*read));
    *read = (struct read){store, READ_AFTER_COMMIT, query, *parameters, answer, context};
    writer_commit_and_read(store, read, end_read);
}

void reads_start(struct store *store, uv_loop_t *loop)
{
    static const struct workers_config normal = {run_first, end_read};
    static const struct workers_config low = {run_first, end_read, .low_priority = true};
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        store->readers[pool] =
            workers_start(loop, pool == POOL_ANALYSIS ? &low : &normal, READERS_PER_POOL,
                          store->reader_dbs[pool], sizeof(struct db));
}
