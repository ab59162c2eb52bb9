/*
 * Declares the commands of ci-farm. To add one, define its struct command in this directory,
 * declare it here, and list it in main.c.
 */
#pragma once

#include "server/cli/cli.h"

extern const struct command UP_COMMAND, LOGIN_COMMAND, DASHBOARD_COMMAND;
extern const struct command ADD_HOST_COMMAND, TOKEN_COMMAND, AUDIT_COMMAND;
extern const struct command RUN_COMMAND, SELFTEST_COMMAND, CHECK_COMMAND, BISECT_COMMAND;
extern const struct command WAIT_COMMAND, SHOW_COMMAND, CANCEL_COMMAND, LOGS_COMMAND;
extern const struct command RETRY_COMMAND, RUNS_COMMAND, QUEUE_COMMAND;
extern const struct command DEVICES_COMMAND, RATES_COMMAND;
extern const struct command DIAGNOSE_COMMAND;
extern const struct command ARTIFACTS_COMMAND;
extern const struct command EXPLAIN_COMMAND, EXPORT_COMMAND, HISTORY_COMMAND, TESTS_COMMAND,
    SEARCH_COMMAND, COMPARE_COMMAND;
extern const struct command HOLD_COMMAND, DRAIN_COMMAND, QUARANTINE_COMMAND, RETIRE_COMMAND,
    RESUME_COMMAND, STOP_COMMAND, POOLS_COMMAND;
extern const struct command PROJECT_COMMAND, SECRET_COMMAND, APPROVE_COMMAND;

/* `ci-farm up` reuses these two functions. They need a connected cli. */

/* Submits the built-in self-test and waits for it. Returns an exit status or COMMAND_FAILED. */
int selftest_run(struct cli *cli);
/* Returns a one-time link that signs a browser in, which the caller frees, or NULL on error. */
char *dashboard_link(struct cli *cli);
