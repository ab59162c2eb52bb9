/* The entry point of ci-farm. It finds the command, runs it, and returns its exit status. */
#include <signal.h>

#include "common/os/log.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "server/cli/commands/commands.h"

/* clang-format off */
static const struct command *const COMMANDS[] = {
    &UP_COMMAND,
    &LOGIN_COMMAND,
    &RUN_COMMAND,
    &CHECK_COMMAND,
    &BISECT_COMMAND,
    &WAIT_COMMAND,
    &SHOW_COMMAND,
    &EXPLAIN_COMMAND,
    &LOGS_COMMAND,
    &ARTIFACTS_COMMAND,
    &CANCEL_COMMAND,
    &RETRY_COMMAND,
    &RUNS_COMMAND,
    &QUEUE_COMMAND,
    &DEVICES_COMMAND,
    &POOLS_COMMAND,
    &RATES_COMMAND,
    &HISTORY_COMMAND,
    &TESTS_COMMAND,
    &SEARCH_COMMAND,
    &COMPARE_COMMAND,
    &EXPORT_COMMAND,
    &DIAGNOSE_COMMAND,
    &SELFTEST_COMMAND,
    &DASHBOARD_COMMAND,
    &HOLD_COMMAND,
    &DRAIN_COMMAND,
    &QUARANTINE_COMMAND,
    &RETIRE_COMMAND,
    &RESUME_COMMAND,
    &STOP_COMMAND,
    &PROJECT_COMMAND,
    &SECRET_COMMAND,
    &ADD_HOST_COMMAND,
    &TOKEN_COMMAND,
    &AUDIT_COMMAND,
    &APPROVE_COMMAND,
};
/* clang-format on */

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(COMMANDS); i++) {
        if (text_equal(COMMANDS[i]->name, name))
            return COMMANDS[i];
    }
    return NULL;
}

static int run_command(struct cli *cli, const struct command *command, int argc, char **argv)
{
    const struct command_syntax *syntax = &command->syntax;
    cli->command = command;
    enum options_result parsed =
        options_parse(syntax, argc, argv, &cli->flags, &cli->arguments, &cli->error);
    int status = parsed == OPTIONS_ANSWERED ? EXIT_PASSED : COMMAND_FAILED;
    if (parsed == OPTIONS_PROCEED &&
        (command->positional_count < 0 ||
         options_expect_positional(syntax, &cli->arguments, (size_t)command->positional_count,
                                   &cli->error)))
        status = command->run(cli);
    if (syntax->fields)
        fields_free(syntax->fields, &cli->flags);
    return status;
}

/* Handles a command line without a known command: prints --help or --version, or sets an error. */
static int run_without_command(struct cli *cli, int argc, char **argv)
{
    const char *names[ARRAY_SIZE(COMMANDS) + 1] = {NULL};
    struct buffer description = {0};
    buffer_add(&description, "Runs test suites on every device of a GPU lab.\n\nCommands:");
    for (size_t i = 0; i < ARRAY_SIZE(COMMANDS); i++) {
        names[i] = COMMANDS[i]->name;
        buffer_printf(&description, "\n  %-11s %s", names[i], COMMANDS[i]->summary);
    }
    struct command_syntax syntax = {PROGRAM, "COMMAND [OPTIONS]\nCOMMAND --help", description.data,
                                    .takes_json = true};
    enum options_result parsed =
        options_parse(&syntax, argc, argv, NULL, &cli->arguments, &cli->error);
    const struct strings *words = &cli->arguments.positional;
    if (words->count && text_equal(words->items[0], argv[1]))
        options_unknown_command(PROGRAM, argv[1], names, &cli->error);
    else if (parsed == OPTIONS_PROCEED)
        error_set(&cli->error, ERROR_INVALID,
                  "a command must come first; see '" PROGRAM " --help'");
    buffer_free(&description);
    return parsed == OPTIONS_ANSWERED ? EXIT_PASSED : COMMAND_FAILED;
}

int main(int argc, char **argv)
{
    struct cli cli = {0};
    log_init(PROGRAM);
    digest_init();
    signal(SIGPIPE, SIG_IGN);
    uv_loop_init(&cli.loop);

    /* "ci-farm --json show 3" means "ci-farm show --json 3". */
    if (argc > 2 && text_equal(argv[1], "--json") && argv[2][0] != '-') {
        char *flag = argv[1];
        argv[1] = argv[2];
        argv[2] = flag;
    }
    const struct command *command = argc > 1 ? find_command(argv[1]) : NULL;
    int status = command ? run_command(&cli, command, argc - 1, argv + 1)
                         : run_without_command(&cli, argc, argv);
    if (status == EXIT_PASSED && !cli_check_output(&cli))
        status = COMMAND_FAILED;
    if (status == COMMAND_FAILED) {
        cli_print_if_json(&cli, json_pack("{s:o}", "error", json_text(cli.error.message)));
        status = (int)log_report_error(&cli.error, PROGRAM);
    }
    cli_close(&cli);
    return status;
}
