/* Stores project settings and encrypted values. Writes are added to the current batch. */
#pragma once

#include "server/db/store.h"

/*
 * Call it before the first commit. Returns NULL on failure, or an object that the caller owns:
 *
 *     {"projects": [{"name", "settings", "heads", "scheduled_until"}],
 *      "sealed": [{"project", "kind", "name", "sealed", "set_at"}]}
 */
json_t *store_load_projects(struct store *store, struct error *error);

void store_save_project(struct store *store, const char *name, const json_t *settings);
void store_save_heads(struct store *store, const char *name, const json_t *heads);
void store_save_scheduled_until(struct store *store, const char *name, int64_t until);
/* Also removes the project's secrets, triggers, deliveries and messages, but not its runs. */
void store_remove_project(struct store *store, const char *name);

/* Stores an encrypted value, or removes it if ciphertext is NULL. */
void store_save_encrypted(struct store *store, const char *project, const char *kind,
                          const char *name, const char *ciphertext, int64_t now);
