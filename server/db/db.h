/*
 * Within server/db: one SQLite connection, used by one thread at a time.
 *
 * The first failure sticks in db->error and makes later calls do nothing, so a sequence of
 * statements is checked once, at its end.
 */
#pragma once

#include <sqlite3.h>

#include "common/util/json.h"
#include "common/util/map.h"

/* Ids by name, which result_rows.c keeps to spare itself a query for each result. */
struct id_memo {
    struct map ids; /* of int64_t */
    size_t bytes, misses;
};

struct db {
    sqlite3 *handle;
    struct map statements; /* by the address of their text */
    struct id_memo tests;
    /* ERROR_UNREACHABLE if another program has a lock, and ERROR_NO_SPACE if the disk is full. */
    struct error error;
    int status; /* SQLite's result code for that error */
};

/* A statement's parameters are an array of these, made with SQL_VALUES. */
struct sql_value {
    enum { SQL_END, SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_STRING } type;
    int64_t integer;
    double real;
    const char *text; /* NULL binds NULL */
};

#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {SQL_END}})
#define SQL_INT(value)                                                                             \
    {                                                                                              \
        SQL_INTEGER, .integer = (value)                                                            \
    }
#define SQL_INT_IF(known, value)                                                                   \
    {                                                                                              \
        (known) ? SQL_INTEGER : SQL_NULL, .integer = (value)                                       \
    }
#define SQL_INT_OR_NULL(value) SQL_INT_IF((value) != 0, value)
#define SQL_REAL_OR_NULL(value)                                                                    \
    {                                                                                              \
        (value) != 0 ? SQL_REAL : SQL_NULL, .real = (value)                                        \
    }
#define SQL_TEXT(value)                                                                            \
    {                                                                                              \
        SQL_STRING, .text = (value)                                                                \
    }

bool db_open(struct db *db, const char *path, bool writable);
void db_close(struct db *db);
bool db_ok(const struct db *db);
/* Whether the same statements may succeed later: the cause is a lock, the disk or memory. */
bool db_failure_is_transient(const struct db *db);
/* Ends the transaction, if one is open, and clears the error. */
void db_rollback(struct db *db);
/* Empties db->tests. */
void db_forget_ids(struct db *db);

/* sql must be a literal. values may be NULL; its strings must last until the last row is read. */
sqlite3_stmt *db_query(struct db *db, const char *sql, const struct sql_value *values);
/* Steps to the next row. After the last it resets the statement and returns false. */
bool db_next(struct db *db, sqlite3_stmt *rows);
void db_run(struct db *db, const char *sql, const struct sql_value *values);
/* Any number of statements, from any text. */
void db_script(struct db *db, const char *sql);
/* The first column of the only row; 0 if there is none. */
int64_t db_integer(struct db *db, const char *sql, const struct sql_value *values);

/* NULL for NULL. Valid until the next step. */
const char *db_text(sqlite3_stmt *row, int column);

/*
 * Rows as JSON objects, with the columns' names as keys and without the NULLs. A name "a.b" puts b
 * in an object a; a name that ends in "{}" holds JSON text, and one that ends in "?" a boolean.
 */
json_t *db_row_to_json(sqlite3_stmt *row);
json_t *db_array(struct db *db, const char *sql, const struct sql_value *values);
/* The only row, or NULL. */
json_t *db_object(struct db *db, const char *sql, const struct sql_value *values);
