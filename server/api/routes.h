/* Every route, and who may call it. Each group of handlers is one file. */
#pragma once

#include "server/api/context.h"

extern const struct http_route ROUTES[];

#define ACCESS_ANYONE 0

/* sessions.c, tokens.c, enrollment.c, audit.c */
http_handler sessions_make_code, sessions_open, sessions_show, sessions_close;
http_handler keyring_list, keyring_create, keyring_revoke, enrolment_receive, audit_list;

/* runs.c, submit.c, retry.c, dry_run.c */
http_handler runs_list, runs_show, runs_cancel, runs_submit, runs_retry, runs_try_dry,
    runs_list_queue, jobs_retry;
/* Answers with the run. */
void runs_reply(struct http_request *request, unsigned status, int64_t id);
/* Adds what only memory knows to each of the "jobs" of holder. */
void runs_add_live_jobs(const struct http_request *request, const json_t *holder);

/* jobs.c, logs.c */
http_handler jobs_show, jobs_list_tests, jobs_list_failures, logs_show;

/* devices.c, rates.c */
http_handler fleet_list_devices, fleet_show_device, fleet_list_hosts, fleet_order_device,
    fleet_order_host, fleet_stop_host;
http_handler rates_list;

/* slurm_pools.c */
http_handler slurm_pools_list;

/* overviews.c, farm_summary.c, badge.c, recipe.c, log_scans.c */
http_handler overviews_show_trends, overviews_show_grid, overviews_list_names;
http_handler census_show_farm, census_show_stamp, badge_show, recipe_show;
http_handler log_scans_count_lines, log_scans_search;

/* sources.c, artifacts.c */
http_handler sources_show, sources_put, sources_fetch, artifacts_show;

/* analysis.c, exports.c */
http_handler analysis_explain, analysis_show_table, analysis_compare, analysis_search,
    analysis_list_tests, analysis_rank_tests, analysis_show_history, exports_show;

/* agents.c, attempts.c */
http_handler agents_sync, attempts_append_log, attempts_add_to_bundle, attempts_finish;

/* projects.c, secrets.c, webhooks.c, approvals.c */
http_handler projects_list, projects_add, projects_show, projects_change, projects_remove;
http_handler hooks_receive, approvals_list, approvals_grant;
http_handler secrets_list, secrets_put, secrets_remove;

/* pages.c, metrics.c */
http_handler pages_show, pages_show_health, metrics_show;
