/* Adds statements to the current batch. */
#include "server/db/batch.h"

#include <assert.h>
#include <stdlib.h>

#include "common/util/buffer.h"
#include "server/db/store_state.h"

#define COLUMN_LIMIT 48

struct statement {
    const char *sql;
    struct sql_value values[]; /* the statement owns copies of the strings */
};

static void run_statement(struct db *db, void *data)
{
    const struct statement *statement = data;
    db_run(db, statement->sql, statement->values);
}

static void free_statement(void *data)
{
    struct statement *statement = data;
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
    batch_add_call(store, run_statement, free_statement, statement);
}

static const char *upsert_for(struct store *store, const char *table,
                              const struct sql_column *columns)
{
    char *sql = map_get(&store->upserts, table);
    if (sql)
        return sql;
    struct buffer names = {0}, placeholders = {0}, updates = {0};
    for (; columns->name; columns++) {
        buffer_printf(&names, "%s%s", names.length ? ", " : "", columns->name);
        buffer_add(&placeholders, placeholders.length ? ", ?" : "?");
        if (!columns->fixed)
            buffer_printf(&updates, "%s%s = excluded.%s", updates.length ? ", " : "", columns->name,
                          columns->name);
    }
    sql = mem_printf("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT (id) DO UPDATE SET %s", table,
                     names.data, placeholders.data, updates.data);
    map_put(&store->upserts, table, sql);
    buffer_free(&names);
    buffer_free(&placeholders);
    buffer_free(&updates);
    return sql;
}

void batch_add_row(struct store *store, const char *table, const struct sql_column *columns)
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
