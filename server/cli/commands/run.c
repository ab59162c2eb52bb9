/* ci-farm run and selftest: builds a job file from the flags or farm.yml, and submits it. */

#include "server/cli/commands/commands.h"
#include "server/cli/views/plan_view.h"
#include "server/cli/submit/source.h"
#include "server/cli/submit/submission.h"

static int show_plan(struct cli *cli, json_t *body)
{
    json_t *plan =
        cli_call(cli, (struct client_request){"POST", "/api/v1/runs?dry_run=1", NULL, body});
    if (!plan)
        return COMMAND_FAILED;
    if (cli->arguments.json)
        cli_print_json(cli, plan);
    else
        plan_view_print(plan);
    json_decref(plan);
    return EXIT_PASSED;
}

/* A run whose every suite is fetched with git has no use for this folder. */
static bool uses_folder(const struct run_spec *spec)
{
    for (size_t i = 0; !spec->git.url && i < spec->suite_count; i++) {
        if (!spec->suites[i].git.url)
            return true;
    }
    return false;
}

static int submit(struct cli *cli, const struct submission *submission, bool with_source)
{
    json_t *body = submission->body;
    json_set_text(body, "commit", cli->flags.commit); /* source_upload() checks it */
    with_source &= !cli->flags.dry_run && uses_folder(&submission->spec);
    if ((!cli->client && !cli_connect(cli)) || (with_source && !source_upload(cli, body)))
        return COMMAND_FAILED;
    json_set_text(body, "branch", cli->flags.branch);
    if (cli->flags.dry_run)
        return show_plan(cli, body);

    json_t *run = submission_post(cli, body);
    return run ? run_follow_submitted(cli, run) : COMMAND_FAILED;
}

static int run_run(struct cli *cli)
{
    struct submission submission = {0};
    int status = submission_prepare(cli, &submission)
                     ? submit(cli, &submission, !cli->flags.no_source)
                     : COMMAND_FAILED;
    submission_free(&submission);
    return status;
}

#define DETACH_FLAG "detach", FIELD_FLAG, FLAG(detach), .help = "submit, and do not wait"

static const struct field RUN_FLAGS[] = {
    {FILE_FLAG},
    {PROJECT_FLAG},
    {"suite", FIELD_TEXT, FLAG(suite), .argument = "NAME", .help = "default: the command's name"},
    {WHERE_FLAG},
    {"each", FIELD_TEXT, FLAG(each), .argument = "KEY",
     .help = "a job per kind (default), device, one, or attribute"},
    {DEVICES_FLAG},
    {"shards", FIELD_TEXT, FLAG(shards), .argument = "N",
     .help = "split the suite over this many jobs; default 1"},
    {REPORT_FLAG},
    {"artifact", FIELD_LIST, FLAG(artifacts), .argument = "GLOB",
     .help = "files to keep from the workspace; may repeat"},
    {ENV_FLAG},
    {SECRET_FLAG},
    {TIMEOUT_FLAG},
    {WAIT_FLAG},
    {RERUNS_FLAG},
    {PRIORITY_FLAG},
    {"branch", FIELD_TEXT, FLAG(branch), .argument = "NAME", .help = "default: the checkout's"},
    {"commit", FIELD_TEXT, FLAG(commit), .argument = "ID", .help = "default: the checkout's"},
    {"no_source", FIELD_FLAG, FLAG(no_source), .help = "do not send the current folder"},
    {"dry_run", FIELD_FLAG, FLAG(dry_run),
     .help = "show the jobs and their devices, and run nothing"},
    {DETACH_FLAG},
    {0},
};

const struct command RUN_COMMAND = {
    "run",
    "run a command or a job file on the farm",
    {PROGRAM " run", "[OPTIONS] -- COMMAND [ARG...]\n[OPTIONS] [-f FILE] [SUITE...]",
     "Sends the current folder, runs a command or a job file's suites on the matching\n"
     "devices, and prints the results by device. Flags override the job file for the\n"
     "suites that you name, and not for those that come along as needs.\n"
     "Exit status: 0 passed, 1 did not pass, 2 bad input, 3 the farm gave no answer.",
     RUN_FLAGS, .takes_json = true},
    -1,
    run_run,
};

int selftest_run(struct cli *cli)
{
    struct submission submission = {
        json_pack("{s:s,s:{s:{s:s,s:s,s:s,s:s,s:s}}}", "project", "selftest", "suites", "selftest",
                  "builtin", BUILTIN_SELFTEST, "where", "type=gpu|accelerator|cpu|emulated|host",
                  "each", "device", "timeout", "5m", "wait", "10m"),
    };
    strings_add(&submission.asked, "selftest");
    int status =
        submission_apply_flags(cli, &submission) ? submit(cli, &submission, false) : COMMAND_FAILED;
    submission_free(&submission);
    return status;
}

static const struct field SELFTEST_FLAGS[] = {{WHERE_FLAG}, {DETACH_FLAG}, {0}};

const struct command SELFTEST_COMMAND = {
    "selftest",
    "run known-answer kernels on each device",
    {PROGRAM " selftest", "[OPTIONS]",
     "Runs the agents' built-in suite of known-answer kernels on each device.", SELFTEST_FLAGS,
     .takes_json = true},
    0,
    selftest_run,
};
