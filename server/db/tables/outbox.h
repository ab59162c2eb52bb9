/* The outbox on disk. Writes add to the store's current batch. */
#pragma once

#include "server/db/store.h"

struct stored_message {
    int64_t id;
    const char *project; /* NULL for the server's own */
    const char *kind;
    const char *thread;
    json_t *body;
    int64_t created_at;
};

/* Before the first commit. Reports those that are still owed, oldest first. */
bool store_load_outbox(struct store *store,
                        void (*found)(const struct stored_message *letter, void *context),
                        void *context, int64_t *last_id, struct error *error);

void store_add_message(struct store *store, const struct stored_message *letter);
void store_remove_message(struct store *store, int64_t id);
void store_record_message_failure(struct store *store, int64_t id, const char *cause);
/* A project's last few stay, for people to see why. */
void store_abandon_message(struct store *store, int64_t id, const char *project, const char *cause);
