/* Lets the modules of server/db queue writes for the writer thread. Internal to server/db. */
#pragma once

#include "server/db/db.h"
#include "server/db/store.h"

/* Adds a statement to the current batch. sql must be a literal. The values are copied. */
void batch_add(struct store *store, const char *sql, const struct sql_value *values);
struct sql_column {
    const char *name;
    struct sql_value value;
    bool fixed; /* the value never changes, so an update skips the column and its indexes */
};

/* Inserts a row, or updates the row with that id. Always pass the same columns for one table. */
#define BATCH_ADD_ROW(store, table, ...)                                                           \
    batch_add_row(store, table, (const struct sql_column[]){__VA_ARGS__, {0}})
void batch_add_row(struct store *store, const char *table, const struct sql_column *columns);

/*
 * A function that runs on the writer thread, inside a transaction. It is called again if the
 * transaction is rolled back, so it must be safe to repeat with the same data.
 */
typedef void write_call(struct db *db, void *data);

/* Adds a call to the current batch. The writer thread calls release(data) after the commit. */
void batch_add_call(struct store *store, write_call *call, void (*release)(void *data), void *data);

/*
 * Runs a short call in its own transaction, which no read or acknowledgement waits for. While the
 * database is locked, the call waits. Any other failure rolls it back, and done() gets the error.
 * Background writes run one at a time, in order, and are durable after the next commit.
 */
void batch_run_in_background(struct store *store, write_call *call, void *data, store_done *done,
                             void *context);
/* Returns the bytes of the write-ahead log that no checkpoint has copied into the database yet. */
int64_t batch_checkpoint_backlog(const struct store *store);

/* Returns the writer's connection. The loop thread may use it only until the first commit. */
struct db *store_loading_db(struct store *store);
