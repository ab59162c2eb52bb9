#include "server/db/tables/projects.h"

#include <stdlib.h>

#include "server/db/batch.h"

json_t *store_load_projects(struct store *store, struct error *error)
{
    struct db *db = store_loading_db(store);
    json_t *all = json_object();
    json_object_set_new(all, "projects",
                        db_array(db,
                                 "SELECT name, settings AS 'settings{}', heads AS 'heads{}',"
                                 " scheduled_until FROM projects",
                                 NULL));
    json_object_set_new(all, "sealed", db_array(db, "SELECT * FROM sealed_values", NULL));
    if (db_check(db, "cannot load the projects", error))
        return all;
    json_decref(all);
    return NULL;
}

void store_save_project(struct store *store, const char *name, const json_t *settings)
{
    char *text = json_to_text(settings);
    batch_add(store,
              "INSERT INTO projects (name, settings) VALUES (?1, ?2)"
              " ON CONFLICT (name) DO UPDATE SET settings = ?2",
              SQL_VALUES(SQL_TEXT(name), SQL_TEXT(text)));
    free(text);
}

void store_save_heads(struct store *store, const char *name, const json_t *heads)
{
    char *text = heads ? json_to_text(heads) : NULL;
    batch_add(store, "UPDATE projects SET heads = ? WHERE name = ?",
              SQL_VALUES(SQL_TEXT(text), SQL_TEXT(name)));
    free(text);
}

void store_save_scheduled_until(struct store *store, const char *name, int64_t until)
{
    batch_add(store, "UPDATE projects SET scheduled_until = ? WHERE name = ?",
              SQL_VALUES(SQL_INT(until), SQL_TEXT(name)));
}

void store_remove_project(struct store *store, const char *name)
{
    batch_add(store, "DELETE FROM projects WHERE name = ?", SQL_VALUES(SQL_TEXT(name)));
}

void store_save_encrypted(struct store *store, const char *project, const char *kind,
                          const char *name, const char *ciphertext, int64_t now)
{
    if (ciphertext)
        batch_add(store, "INSERT OR REPLACE INTO sealed_values VALUES (?, ?, ?, ?, ?)",
                  SQL_VALUES(SQL_TEXT(project), SQL_TEXT(kind), SQL_TEXT(name),
                             SQL_TEXT(ciphertext), SQL_INT(now)));
    else
        batch_add(store, "DELETE FROM sealed_values WHERE project = ? AND kind = ? AND name = ?",
                  SQL_VALUES(SQL_TEXT(project), SQL_TEXT(kind), SQL_TEXT(name)));
}
