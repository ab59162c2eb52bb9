/* Projects' settings and sealed values. Writes add to the store's current batch. */
#pragma once

#include "server/db/store.h"

/*
 * Before the first commit. For the caller to release, or NULL:
 * {"projects": [{"name", "settings", "heads", "scheduled_until"}],
 *  "sealed": [{"project", "kind", "name", "sealed", "set_at"}]}
 */
json_t *store_load_projects(struct store *store, struct error *error);

void store_save_project(struct store *store, const char *name, const json_t *settings);
void store_save_heads(struct store *store, const char *name, const json_t *heads);
void store_save_scheduled_until(struct store *store, const char *name, int64_t until);
/* With all that is its own, but for its runs. */
void store_remove_project(struct store *store, const char *name);

/* A NULL sealed removes the value. */
void store_save_sealed(struct store *store, const char *project, const char *kind, const char *name,
                       const char *sealed, int64_t now);
