#include "server/db/tables/auth.h"

#include "server/db/batch.h"

bool store_load_tokens(struct store *store, int64_t now,
                       void (*found)(const struct stored_token *token, void *context),
                       void *context, struct error *error)
{
    struct db *db = store_loading_db(store);
    batch_add(store, "DELETE FROM tokens WHERE expires_at < ?", SQL_VALUES(SQL_INT(now)));
    sqlite3_stmt *rows = db_query(db,
                                  "SELECT name, digest, role, host_id, expires_at, project,"
                                  " enrolled_by, created_at FROM tokens"
                                  " WHERE expires_at IS NULL OR expires_at >= ?",
                                  SQL_VALUES(SQL_INT(now)));
    while (db_next(db, rows)) {
        struct stored_token token = {
            .name = db_text(rows, 0),
            .digest = db_text(rows, 1),
            .role = db_text(rows, 2),
            .host_id = sqlite3_column_int64(rows, 3),
            .expires_at = sqlite3_column_int64(rows, 4),
            .project = db_text(rows, 5),
            .enrolled_by = db_text(rows, 6),
            .created_at = sqlite3_column_int64(rows, 7),
        };
        found(&token, context);
    }
    return db_check(db, "cannot load the tokens", error);
}

void store_save_token(struct store *store, const struct stored_token *token)
{
    batch_add(store, "INSERT OR REPLACE INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_TEXT(token->name), SQL_TEXT(token->digest), SQL_TEXT(token->role),
                         SQL_INT_OR_NULL(token->host_id), SQL_INT_OR_NULL(token->expires_at),
                         SQL_TEXT(token->project), SQL_TEXT(token->enrolled_by),
                         SQL_INT_OR_NULL(token->created_at)));
}

void store_remove_token(struct store *store, const char *name)
{
    batch_add(store, "DELETE FROM tokens WHERE name = ?", SQL_VALUES(SQL_TEXT(name)));
}

void store_grant_source(struct store *store, const char *source, const char *project)
{
    batch_add(store, "INSERT OR IGNORE INTO source_grants VALUES (?, ?)",
              SQL_VALUES(SQL_TEXT(source), SQL_TEXT(project)));
}

void store_revoke_source(struct store *store, const char *source)
{
    batch_add(store, "DELETE FROM source_grants WHERE source = ?", SQL_VALUES(SQL_TEXT(source)));
}

void store_add_audit(struct store *store, const struct audit_entry *entry)
{
    batch_add(store, "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(entry->at), SQL_TEXT(entry->token), SQL_TEXT(entry->role),
                         SQL_INT(entry->browser), SQL_TEXT(entry->address), SQL_TEXT(entry->method),
                         SQL_TEXT(entry->path), SQL_TEXT(entry->project), SQL_TEXT(entry->detail)));
}

json_t *query_owned_run(struct db *db, const struct query_parameters *parameters)
{
    /* Runs and jobs share one sequence of ids, so an id matches at most one of them. */
    return db_object(db,
                     "SELECT id FROM runs WHERE project = ?2"
                     " AND id = coalesce((SELECT run_id FROM jobs WHERE id = ?1), ?1)",
                     SQL_VALUES(SQL_INT(parameters->id), SQL_TEXT(parameters->project)));
}

json_t *query_granted_source(struct db *db, const struct query_parameters *parameters)
{
    return db_object(db, "SELECT source FROM source_grants WHERE source = ? AND project = ?",
                     SQL_VALUES(SQL_TEXT(parameters->key), SQL_TEXT(parameters->project)));
}

json_t *query_audit(struct db *db, const struct query_parameters *parameters)
{
    json_t *entries = db_array(
        db,
        "SELECT id, at, token, role, browser AS 'browser?', address, method, path, project, detail"
        " FROM audit WHERE id < ?1 AND (?2 IS NULL OR token = ?2) AND (?3 IS NULL OR project = ?3)"
        " ORDER BY id DESC LIMIT ?4",
        SQL_VALUES(SQL_INT(query_id_bound(parameters)), SQL_TEXT(parameters->key),
                   SQL_TEXT(parameters->project), SQL_INT(parameters->limit)));
    return query_make_page("entries", entries, "id", parameters->limit);
}
