#include "server/db/tables/outbox.h"

#include <stdlib.h>

#include "server/db/batch.h"

#define ABANDONED_KEPT 20

bool store_load_outbox(struct store *store,
                        void (*found)(const struct stored_message *letter, void *context),
                        void *context, int64_t *last_id, struct error *error)
{
    struct db *db = store_loading_db(store);
    *last_id = db_integer(db, "SELECT max(id) FROM letters", NULL);
    json_t *rows = db_array(db,
                            "SELECT id, project, kind, thread, body AS 'body{}', created_at"
                            " FROM letters WHERE NOT abandoned ORDER BY id",
                            NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        found(&(struct stored_message){json_get_int(row, "id"), json_get_text(row, "project"),
                                      json_get_text(row, "kind"), json_get_text(row, "thread"),
                                      json_object_get(row, "body"),
                                      json_get_int(row, "created_at")},
              context);
    }
    json_decref(rows);
    if (db_ok(db))
        return true;
    *error = db->error;
    return error_prefix(error, "cannot load the outbox");
}

void store_add_message(struct store *store, const struct stored_message *letter)
{
    char *body = json_to_text(letter->body);
    batch_add(store,
              "INSERT INTO letters (id, project, kind, thread, body, created_at)"
              " VALUES (?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(letter->id), SQL_TEXT(letter->project), SQL_TEXT(letter->kind),
                         SQL_TEXT(letter->thread), SQL_TEXT(body), SQL_INT(letter->created_at)));
    free(body);
}

void store_remove_message(struct store *store, int64_t id)
{
    batch_add(store, "DELETE FROM letters WHERE id = ?", SQL_VALUES(SQL_INT(id)));
}

void store_record_message_failure(struct store *store, int64_t id, const char *cause)
{
    batch_add(store, "UPDATE letters SET tries = tries + 1, cause = ? WHERE id = ?",
              SQL_VALUES(SQL_TEXT(cause), SQL_INT(id)));
}

void store_abandon_message(struct store *store, int64_t id, const char *project, const char *cause)
{
    batch_add(store, "UPDATE letters SET tries = tries + 1, cause = ?, abandoned = 1 WHERE id = ?",
              SQL_VALUES(SQL_TEXT(cause), SQL_INT(id)));
    batch_add(store,
              "DELETE FROM letters WHERE id IN (SELECT id FROM letters"
              " WHERE project IS ? AND abandoned ORDER BY id DESC LIMIT -1 OFFSET ?)",
              SQL_VALUES(SQL_TEXT(project), SQL_INT(ABANDONED_KEPT)));
}
