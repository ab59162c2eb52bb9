/*
 * The baseline for the ingest benchmark: bare-inserts FARM_DB NEW_DB ROWS_PER_COMMIT
 *
 * Reads a server's results into memory, and inserts them into a new database that has only that
 * table. It uses one prepared statement, inserts in key order, and syncs as the server does. Prints
 * the number of rows, and the elapsed and CPU seconds of the inserts.
 */
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/os/log.h"
#include "common/util/text.h"

#define NUMBERS 5

struct row {
    int64_t numbers[NUMBERS];
    char *message;
};

static void check(sqlite3 *db, bool ok)
{
    if (!ok)
        log_fatal("%s", sqlite3_errmsg(db));
}

static sqlite3 *open_database(const char *path, int mode)
{
    sqlite3 *db;
    int result = sqlite3_open_v2(path, &db, mode | SQLITE_OPEN_NOMUTEX, NULL);
    check(db, result == SQLITE_OK);
    return db;
}

static void run(sqlite3 *db, const char *sql)
{
    check(db, sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK);
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement;
    check(db, sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
    return statement;
}

static void copy_table(sqlite3 *from, sqlite3 *to)
{
    sqlite3_stmt *table = prepare(
        from, "SELECT sql FROM sqlite_schema WHERE tbl_name = 'results' AND sql IS NOT NULL");
    while (sqlite3_step(table) == SQLITE_ROW)
        run(to, (const char *)sqlite3_column_text(table, 0));
    sqlite3_finalize(table);
}

static size_t read_rows(sqlite3 *db, struct row **rows)
{
    size_t count = 0, capacity = 0;
    sqlite3_stmt *found = prepare(db, "SELECT * FROM results");
    if (sqlite3_column_count(found) != NUMBERS + 1)
        log_fatal("the table of results has changed; change struct row to match");
    for (; sqlite3_step(found) == SQLITE_ROW; count++) {
        if (count == capacity)
            *rows = mem_resize(*rows, capacity = 2 * capacity + 1024, sizeof(**rows));
        for (int i = 0; i < NUMBERS; i++)
            (*rows)[count].numbers[i] = sqlite3_column_int64(found, i);
        (*rows)[count].message = mem_strdup((const char *)sqlite3_column_text(found, NUMBERS));
    }
    check(db, sqlite3_finalize(found) == SQLITE_OK);
    return count;
}

static void insert_rows(sqlite3 *db, const struct row *rows, size_t count, size_t per_commit)
{
    sqlite3_stmt *insert = prepare(db, "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?)");
    run(db, "BEGIN");
    for (size_t at = 0; at < count; at++) {
        for (int i = 0; i < NUMBERS; i++)
            sqlite3_bind_int64(insert, i + 1, rows[at].numbers[i]);
        sqlite3_bind_text(insert, NUMBERS + 1, rows[at].message, -1, SQLITE_STATIC);
        check(db, sqlite3_step(insert) == SQLITE_DONE);
        sqlite3_reset(insert);
        if ((at + 1) % per_commit == 0)
            run(db, "COMMIT; BEGIN");
    }
    run(db, "COMMIT");
    sqlite3_finalize(insert);
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    int64_t per_commit = 0;
    log_init("bare-inserts");
    if (argc != 4 || !text_to_int(argv[3], &per_commit) || per_commit < 1) {
        fputs("usage: bare-inserts FARM_DB NEW_DB ROWS_PER_COMMIT\n", stderr);
        return 2;
    }
    sqlite3 *from = open_database(argv[1], SQLITE_OPEN_READONLY);
    sqlite3 *to = open_database(argv[2], SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    run(to, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    copy_table(from, to);
    struct row *rows = NULL;
    size_t count = read_rows(from, &rows);

    double start = seconds_on(CLOCK_MONOTONIC), spent = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    insert_rows(to, rows, count, (size_t)per_commit);
    printf("%zu %f %f\n", count, seconds_on(CLOCK_MONOTONIC) - start,
           seconds_on(CLOCK_PROCESS_CPUTIME_ID) - spent);

    for (size_t i = 0; i < count; i++)
        free(rows[i].message);
    free(rows);
    sqlite3_close(to);
    sqlite3_close(from);
    return 0;
}
