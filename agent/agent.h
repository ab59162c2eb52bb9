/* The long-lived agent: joins the link, the inventory and the attempts on one loop. */
#pragma once

#include "agent/attempt.h"
#include "agent/cache/disk_guard.h"
#include "agent/client/bundle_downloads.h"
#include "agent/client/sync_client.h"
#include "agent/devices/inventory_refresh.h"
#include "agent/exec/launcher_client.h"
#include "agent/health/device_monitors.h"
#include "agent/job/attempt_state.h"
#include "agent/job/prepare.h"
#include "agent/lifetime.h"
#include "common/os/data_dir.h"

struct agent_settings {
    char *server;
    struct trust trust;
    char *token_file;
    char *data;
    char *name;
    json_t *labels;
    int64_t host_slots;
    char *job_user;
    int64_t grace;
    int64_t log_cap;
    int64_t source_cache;
    int64_t git_cache;
    int64_t job_cache;
    int64_t min_free;
    char *setup;
    int64_t check_every;
    int64_t canary_timeout;
    int64_t held_above;
    struct lifetime_settings term;
};

struct agent {
    uv_loop_t loop;
    const struct agent_settings *settings;
    struct data_dir data;
    struct run_settings run;
    struct job_user *job_user; /* or NULL */
    char *identity_file;
    struct client *client;
    struct sync_client *link;
    struct bundle_downloads sources;
    struct cache_evictor mirrors;
    struct cache_evictor caches;
    struct disk_guard disk_guard;
    char *setup;
    struct launcher_client launcher;
    struct attempt_context attempt_context;
    struct attempt_table attempt_table;

    json_t *labels;
    struct inventory_refresh inventory_refresh;
    struct device_monitors monitors;
    struct lifetime term;
    bool adopted; /* the attempts of the start before */

    bool accepted; /* by the server; until then a refusal is all that the log should show */
    bool over;
    bool reporting; /* after SIGINT: it stays until the server has its jobs' outcomes */
    struct timer *report_timer;
    struct error *error; /* why, if not because it was told to stop */
};

/* Runs until a signal, the end of its term, or until the server will not have it. */
bool agent_run(const struct agent_settings *settings, struct error *error);
