/*
 * An attempt's spool: the folder through which the agent and the supervisor talk, so that either
 * can go without the other. It lasts until the server has the result on disk.
 *
 * The folder is locked for as long as the supervisor or anything of its job lives. A PID would
 * prove nothing.
 */
#pragma once

/* Written by the agent. */
#define SPOOL_ASSIGNMENT "assignment.json"
#define SPOOL_PLAN "plan.json"
#define SPOOL_SOURCE "source"   /* a hard link to the bundle */
#define SPOOL_INPUT "input-%zu" /* likewise, from 0: the artifacts of what the job needs */

/* Written by the supervisor and its helpers. */
#define SPOOL_LOG "log" /* made before anything runs: without it, nothing has */
#define SPOOL_RESULTS "results"
#define SPOOL_REPORTS "reports"      /* a bundle of the report files that were read, if any */
#define SPOOL_MASKED_REPORT "masked" /* one of them, while it is packed */
#define SPOOL_ARTIFACTS "artifacts"  /* a bundle, if any glob matched */
#define SPOOL_GIT_KEY "git-key"      /* ssh takes a key only from a file; gone before the command */
#define SPOOL_SUMMARY "summary.json" /* of the results: their counts, and "process_per_test" */
#define SPOOL_SHIPPED "shipped"      /* the reports that came with the source or an input */
#define SPOOL_OUTCOME "outcome.json" /* last, once every process is gone or given up on */

/* In the summary: the first report of a sanitizer that a report file holds. */
#define SUMMARY_SANITIZER_REPORT "sanitizer_report"

/* FIFOs. A byte in one says "the spool has changed", and in the other "stop". */
#define SPOOL_WAKE "wake"
#define SPOOL_CONTROL "control"

/* The key of the outcome which says that the workspace is left, and is as good as new. */
#define SPOOL_UNTOUCHED "workspace_untouched"

/* The launcher's descriptor on which it gets charges (launch_request.h). */
#define LAUNCHER_SOCKET 3

/* Exit statuses of `ci-workspace collect`, beside 0. It prints the cause. */
#define COLLECT_MISSING 10
#define COLLECT_DAMAGED 11
#define COLLECT_NO_RUNNER 12 /* it read the console, and recognised no test runner there */

/* Of `ci-workspace pack`. */
#define PACK_SOME 13 /* a glob matched nothing, or a file was left out */
#define PACK_NOTHING 14
#define PACK_SECRET 17 /* files with a secret were left out; the first line names them */

/* Of `ci-workspace fetch` and `unpack`. Any other failure is the host's. */
#define FILL_REFUSED 15     /* what the job asks for cannot be had anywhere */
#define FILL_UNREACHABLE 16 /* the git server */
