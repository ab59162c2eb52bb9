/* What the commands of ci-farm share: their flags, and blocking calls to the server. */
#pragma once

#include "common/client/client.h"
#include "common/config/options.h"
#include "common/os/loop.h"
#include "server/cli/login.h"

#define PROGRAM "ci-farm"
#define EXIT_INTERRUPTED 130
/* What a command returns, in place of an exit status, when it has set cli->error. */
#define COMMAND_FAILED (-1)

/* The flags of all commands; each command's table names its own. */
struct flags {
    char *file, *project, *suite, *each, *timeout, *branch, *commit, *reruns;
    struct strings where, reports;
    char *wait, *devices, *shards, *priority, *good, *bad, *test;
    struct strings secrets, artifacts;
    bool dry_run;
    char *out;
    bool raw_reports;
    json_t *env;
    char *state;
    char *verdict;
    char *cursor;
    int64_t limit;
    int64_t page_cursor, device;
    char *format;
    bool csv, flakiest, slowest, all_rows;
    bool no_source, detach, follow, selftest;
    int64_t attempt, days, job;
    char *data, *listen, *note, *duration;
    char *role, *token_name, *url;
    struct trust trust;
    bool self_signed;
    struct {
        char *git_url, *job_file, *poll, *weight, *forge, *api_url, *repository;
        char *credential, *forge_token, *announce_url; /* the files that hold them */
        struct strings branches, schedules, unset;
        bool cancel_older, announce_devices, new_webhook_secret;
    } settings; /* of a project */
};
#define FLAG(member) .offset = offsetof(struct flags, member)

struct cli {
    uv_loop_t loop;
    const struct command *command;
    struct flags flags;
    struct arguments arguments;
    struct error error;
    bool printed_json;
    json_t *wrapper; /* borrowed; while it is set, the document goes inside it as "run" */

    struct client *client;
    bool reached;          /* the server has answered, so an outage is worth sitting out */
    int64_t failing_since; /* 0 while it answers */
    int failures;

    struct signal_watch *traps[2];
    bool interrupted;
};

struct command {
    const char *name;
    const char *summary;
    struct command_syntax syntax;
    int words; /* how many it takes; -1 to check for itself */
    int (*run)(struct cli *cli);
};

/* Connects as the environment says, or else the saved login. */
bool cli_connect(struct cli *cli);
bool cli_connect_to(struct cli *cli, const struct login *login);

/* Returns the answer, for the caller to release, or NULL with cli->error set. */
json_t *cli_call(struct cli *cli, struct client_request request);
json_t *cli_get(struct cli *cli, const char *path_format, ...) PRINTF_LIKE(2);
/* The whole answer of GET /devices, asked for a page at a time. */
json_t *cli_get_devices(struct cli *cli);
/*
 * For calls made without cli_call(): notes how one went. Returns the pause before trying again, or
 * -1 if it needs no second try or deserves none, and then sets cli->error if it failed.
 */
int64_t cli_retry_delay(struct cli *cli, const struct client_reply *reply);
/* Runs the loop for that long, or until interrupted. */
void cli_sleep(struct cli *cli, int64_t duration);

/* From here on, SIGINT and SIGTERM set cli->interrupted and end any call, instead of the process.
 */
void cli_catch_interrupts(struct cli *cli);

/* Prints the one document of --json. */
void cli_print_json(struct cli *cli, const json_t *json);
/* Fails if output was lost, unless a pipe's reader had seen enough. */
bool cli_check_output(struct cli *cli);
/* Where lines for people go: standard output, or standard error under --json. */
FILE *cli_message_stream(const struct cli *cli);
/* The command's one word, as the id of what. */
bool cli_parse_id(struct cli *cli, const char *what, int64_t *id);

void cli_close(struct cli *cli);
