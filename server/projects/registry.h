/*
 * The projects that have settings or secrets, all in memory and on the loop's thread. Values stay
 * sealed until they are used. Each change adds to the store's current batch.
 */
#pragma once

#include "common/os/data_dir.h"
#include "server/db/store.h"
#include "server/projects/project_settings.h"
#include "server/projects/secret_box.h"

#define REGISTRY_KEY_FILE "secrets.key"

enum sealed_kind {
    SEALED_SECRET,  /* for the jobs that name it */
    SEALED_SETTING, /* for the server: a credential, a token */
    SEALED_KINDS,
};

struct registered_project {
    char *name;
    json_t *given;                /* its settings, without defaults */
    json_t *sealed[SEALED_KINDS]; /* name -> {"sealed", "set_at"} */
    json_t *heads;                /* branch -> commit; NULL before the first poll */
    int64_t scheduled_until;      /* its schedules' times up to this one have had their triggers */

    struct project_settings settings; /* given, parsed */
    json_t *last_refusal;             /* of a webhook: {"at", "error"}, or NULL */
};

struct registry {
    struct store *store;
    struct secret_box sealer;
    struct map projects; /* by name */
};

bool registry_open(struct registry *registry, struct store *store, const struct data_dir *data,
                   struct error *error);
void registry_close(struct registry *registry);

/* NULL if there is none. */
struct registered_project *registry_find(const struct registry *registry, const char *name);
/* The same, but creates it with no settings. */
struct registered_project *registry_ensure(struct registry *registry, const char *name) NEVER_NULL;
/* Adds their names, sorted. */
void registry_list(const struct registry *registry, struct strings *names);
void registry_remove(struct registry *registry, struct registered_project *project);

/* Takes the contents of settings over. */
void registry_set_settings(struct registry *registry, struct registered_project *project, json_t *given,
                           struct project_settings *settings);
void registry_set_heads(struct registry *registry, struct registered_project *project, json_t *heads);
void registry_set_scheduled(struct registry *registry, struct registered_project *project, int64_t until);

/* A NULL value removes it. */
void registry_seal(struct registry *registry, struct registered_project *project, enum sealed_kind kind,
                   const char *name, const char *value);
/* For the caller to free. NULL if project is NULL or lacks the value, or the key does not fit. */
char *registry_unseal(const struct registry *registry, const struct registered_project *project,
                      enum sealed_kind kind, const char *name);
/* Whether registry_unseal() would give it. */
bool registry_has(const struct registry *registry, const struct registered_project *project,
                  enum sealed_kind kind, const char *name);
