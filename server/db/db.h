/*
 * Wraps one SQLite connection, which one thread uses at a time. Internal to server/db.
 *
 * The first failure is kept in db->error and makes later calls do nothing, so the caller checks a
 * sequence of statements once, at its end.
 */
#pragma once

#include <sqlite3.h>

#include "common/util/json.h"
#include "common/util/map.h"

/* Caches test ids by name, so that result_rows.c does not need a query for each result. */
struct test_id_cache {
    struct map ids; /* the values are int64_t */
    size_t bytes, misses;
};

struct db {
    sqlite3 *handle;
    struct map statements; /* prepared statements, keyed by the address of their SQL text */
    struct test_id_cache tests;
    /* The code is ERROR_UNREACHABLE if another program holds a lock, or ERROR_NO_SPACE. */
    struct error error;
    int status; /* SQLite's result code for that error */
};

/* One parameter of a statement. Build the array of parameters with SQL_VALUES. */
struct sql_value {
    enum { SQL_END, SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_STRING } type;
    int64_t integer;
    double real;
    const char *text; /* NULL binds NULL */
};

/* clang-format off */
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {SQL_END}})
#define SQL_INT(value) {SQL_INTEGER, .integer = (value)}
#define SQL_INT_IF(known, value) {(known) ? SQL_INTEGER : SQL_NULL, .integer = (value)}
#define SQL_INT_OR_NULL(value) SQL_INT_IF((value) != 0, value)
#define SQL_REAL_OR_NULL(value) {(value) != 0 ? SQL_REAL : SQL_NULL, .real = (value)}
#define SQL_TEXT(value) {SQL_STRING, .text = (value)}
/* clang-format on */

bool db_open(struct db *db, const char *path, bool writable);
void db_close(struct db *db);
bool db_ok(const struct db *db);
/* Like db_ok(), but also copies the error, with a prefix. */
bool db_check(const struct db *db, const char *prefix, struct error *error);
/* Returns true if a retry may succeed, because the cause is a lock, the disk or memory. */
bool db_failure_is_transient(const struct db *db);
/* Ends the transaction, if one is open, and clears the error. */
void db_rollback(struct db *db);
/* Empties the cache of test ids. */
void db_clear_test_ids(struct db *db);

/*
 * Prepares and binds a statement. sql must be a literal, because statements are cached by address.
 * values may be NULL. Its strings must stay valid until the last row is read.
 */
sqlite3_stmt *db_query(struct db *db, const char *sql, const struct sql_value *values);
/* Steps to the next row. After the last row, resets the statement and returns false. */
bool db_next(struct db *db, sqlite3_stmt *rows);
void db_run(struct db *db, const char *sql, const struct sql_value *values);
/* Runs any number of statements. sql need not be a literal. */
void db_script(struct db *db, const char *sql);
/* Returns the first column of the query's only row, or 0 if there is no row. */
int64_t db_integer(struct db *db, const char *sql, const struct sql_value *values);

/* Returns NULL for an SQL NULL. The text is valid until the next step. */
const char *db_text(sqlite3_stmt *row, int column);

/*
 * Converts a row to a JSON object whose keys are the column names. NULL columns are omitted. A
 * column named "a.b" becomes member b of object a. A name that ends in "{}" holds JSON text, and a
 * name that ends in "?" holds a boolean. The caller owns the JSON that these functions return.
 */
json_t *db_row_to_json(sqlite3_stmt *row);
json_t *db_array(struct db *db, const char *sql, const struct sql_value *values);
/* Returns the query's only row, or NULL if there is none. */
json_t *db_object(struct db *db, const char *sql, const struct sql_value *values);
