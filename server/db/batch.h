/* Within server/db: how the files that hold SQL reach the writer. */
#pragma once

#include "server/db/db.h"
#include "server/db/store.h"

/* Adds a statement to the current batch. sql must be a literal; values are copied. */
void batch_add(struct store *store, const char *sql, const struct sql_value *values);
struct column {
    const char *name;
    struct sql_value value;
    bool fixed; /* it never changes, so an update leaves it and its indexes alone */
};

/* Inserts a row, or updates the one with its id. A table's columns must be the same each time. */
#define BATCH_ADD_ROW(store, table, ...)                                                           \
    batch_add_row(store, table, (const struct column[]){__VA_ARGS__, {0}})
void batch_add_row(struct store *store, const char *table, const struct column *columns);

/*
 * Runs on the writer's thread, inside a transaction. It is called again if that is rolled back, so
 * it must leave its data in a state from which it can be repeated.
 */
typedef void write_call(struct db *db, void *data);

/* Adds a call to the current batch. After the commit, the writer's thread releases the data. */
void batch_add_call(struct store *store, write_call *call, void (*release)(void *data), void *data);

/*
 * Runs a short call in a transaction of its own, which no read or acknowledgement waits for. It
 * waits while the database is locked. After any other failure it is rolled back, and done gets the
 * error. Background writes run one at a time, in order, and are durable after the next commit.
 */
void batch_run_in_background(struct store *store, write_call *call, void *data, store_done *done,
                             void *context);
/* The bytes in the write-ahead log that no checkpoint has copied into the database yet. */
int64_t batch_checkpoint_backlog(const struct store *store);

/* The writer's connection, which the loop's thread may use until the first commit. */
struct db *store_loading_db(struct store *store);
