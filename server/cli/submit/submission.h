/* What a command line asks the farm to run: a command, or suites of a job file, under the flags. */
#pragma once

#include "common/jobfile/job_file_names.h"
#include "common/jobfile/run_spec.h"
#include "server/cli/cli.h"

/* Starts zeroed, and ends with submission_free() whatever happens. */
struct submission {
    json_t *body;         /* for POST /api/v1/runs, as yet without a source */
    struct strings asked; /* the suites that flags apply to; the rest came along as needs */
    struct run_spec spec; /* body, read */
};

/* Checks all that can be checked without a server. */
bool submission_prepare(struct cli *cli, struct submission *submission);
/* The last step of that, for a body and asked that the caller has set. */
bool submission_apply_flags(struct cli *cli, struct submission *submission);
void submission_free(struct submission *submission);

const char *submission_file(const struct cli *cli);
/* Fails if no job file is named and both default names exist. */
bool submission_check_file(struct cli *cli);
/* Names the project after the current folder, unless body names it. */
void submission_name_project(json_t *body);
/* Returns the new run, for the caller to release, or NULL. */
json_t *submission_post(struct cli *cli, json_t *body);

/* Rows for the tables of the commands that take a submission. */
#define FILE_FLAG                                                                                  \
    "file", FIELD_TEXT, FLAG(file),                                                                \
        .argument = "FILE", .letter = 'f',                                                         \
        .help = "the job file; default " DEFAULT_JOB_FILE " or " ALTERNATE_JOB_FILE
#define PROJECT_FLAG                                                                               \
    "project", FIELD_TEXT, FLAG(project), .argument = "NAME", .help = "default: the folder's name"
#define WHERE_FLAG                                                                                 \
    "where", FIELD_LIST, FLAG(where),                                                              \
        .argument = "SELECTOR", .help = "which devices, such as api=cuda,memory>=16G; may repeat"
#define REPORT_FLAG                                                                                \
    "report", FIELD_LIST, FLAG(reports), .argument = "GLOB",                                       \
                                         .help = "a report that the command writes; may repeat"
#define ENV_FLAG                                                                                   \
    "env", FIELD_PAIRS, FLAG(env), .argument = "KEY=VALUE",                                        \
                                   .help = "a variable for the command; may repeat"
#define SECRET_FLAG                                                                                \
    "secret", FIELD_LIST, FLAG(secrets),                                                           \
        .argument = "NAME", .help = "a secret of the project, as a variable; may repeat"
#define DEVICES_FLAG                                                                               \
    "devices", FIELD_TEXT, FLAG(devices),                                                          \
        .argument = "N", .help = "for each job, of one kind and on one host; default 1"
#define TIMEOUT_FLAG                                                                               \
    "timeout", FIELD_TEXT, FLAG(timeout), .argument = "DURATION", .help = "for each job; default 1h"
#define WAIT_FLAG                                                                                  \
    "wait", FIELD_TEXT, FLAG(wait), .argument = "DURATION",                                        \
                                    .help = "the longest wait for a device; default 24h"
#define RERUNS_FLAG                                                                                \
    "reruns", FIELD_TEXT, FLAG(reruns),                                                            \
        .argument = "N", .help = "after a test fails, on the same device; default 0"
#define PRIORITY_FLAG                                                                              \
    "priority", FIELD_TEXT, FLAG(priority),                                                        \
        .argument = "N", .help = "higher goes first within the project; default 0"
