/* A project's settings, checked, with the defaults and what its git URL implies filled in. */
#pragma once

#include "common/config/field.h"
#include "server/projects/cron.h"
#include "server/projects/forge.h"

/* The settings that are sealed, and so are not among those below. */
#define SETTING_CREDENTIAL "credential"
#define SETTING_FORGE_TOKEN "forge_token"
#define SETTING_ANNOUNCE_URL "announce_url"
#define SETTING_ANNOUNCE_SECRET "announce_secret"
#define SETTING_WEBHOOK_SECRET "webhook_secret"

struct schedule {
    char *when;
    struct cron cron; /* when, parsed */
    char *branch;
    struct strings suites; /* empty for all */
};

struct project_settings {
    char *git_url; /* NULL if nothing but a person starts its runs */
    struct remote remote;
    char *job_file;
    int64_t poll; /* 0 for never */
    struct strings branches;
    json_t *schedule_values;
    struct vec schedules; /* those, parsed */
    bool cancel_older;
    int64_t weight;
    bool announce_devices;

    char *forge_name;
    const struct forge *forge; /* or NULL; with one, the next two are known */
    char *api_url;
    char *repository;
};

/* On success the caller calls project_settings_free(). */
bool project_settings_read(struct project_settings *settings, const json_t *given,
                           struct error *error);
json_t *project_settings_to_json(const struct project_settings *settings, int64_t now);
void project_settings_free(struct project_settings *settings);

/* Checks a sealed setting that goes with these, and returns it tidied, to be freed; or NULL. */
char *project_settings_normalize_sealed(const struct project_settings *settings, const char *name,
                                    const char *value, struct error *error);
/* Whether a credential is an SSH key, and not a password or a token. */
bool credential_is_key(const char *credential);
