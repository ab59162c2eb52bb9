/* Queries over many runs or devices at once. The cost of none follows the length of the history. */
#pragma once

#include "server/db/queries/queries.h"

/* What rates and the grid can be grouped by; the first is "device". Ends with NULL. */
extern const char *const OVERVIEW_GROUPS[];

/*
 * key (a group), project, suite, branch, since, cursor (a count of rows), limit ->
 * {"rows": [{"device": {"id"} or "value", "days", "suites", "driver_changes"}], "row_count",
 * "next", "total": {"days"}, "last_failures": {"at", "devices"}} By device, it takes the devices to
 * list, and puts those that failed last before the rest.
 */
store_query query_trends;
/* project, since -> {"projects", "suites", "branches"} */
store_query query_filter_choices;
/* The origin of a run that repeats one job, before the job's id. It does not judge its branch. */
#define ORIGIN_JOB_RETRY "retry of job "

/* project, branch -> {"verdict"} of the last run that judged that branch, or else the main one */
store_query query_last_verdict;
/* id, project, suite, branch, since -> {"counts"}, of one device */
store_query query_device_rate;

/*
 * key (a group), project, suite, branch, cursor, limit -> {"project", "rows", "next"}, a row for
 * each commit. Its "cells" is an object, by a device's id or an attribute's value.
 */
store_query query_grid;

/* id -> {"id", "suite"}, and its run's "spec", "commit_id", "dirty" and "git_commits" */
store_query query_job_spec;
