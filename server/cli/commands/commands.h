/* The commands, and what one needs of another. */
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

/* Each needs a connected cli. */

/* Submits the built-in self-test and waits for it. Returns as a command does. */
int selftest_run(struct cli *cli);
/* Shows a run's progress until it is done, then its results. Takes run over. */
int run_follow(struct cli *cli, json_t *run);
/* The same, or under --detach says that it is submitted. */
int run_follow_submitted(struct cli *cli, json_t *run);
void device_view_print_list(const json_t *response);
/* A link that signs one browser in, for the caller to free, or NULL. */
char *dashboard_link(struct cli *cli);
