#include "common/git/git_process.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/log.h"
#include "common/os/process.h"
#include "common/util/text.h"

#define CAUSE_LIMIT 500

struct git_process {
    struct git_command command;
    struct process *process;
    git_process_done *done;
    void *context;
};

static void free_process(struct git_process *git)
{
    git_command_free(&git->command);
    free(git);
}

/*
 * Quotes standard error up to its first blank line, after which git prints generic advice. Quotes
 * nothing if the text contains the password.
 */
static char *describe_failure(const char *password, const struct process_result *result)
{
    const char *errors = buffer_text(&result->errors);
    if (password && *password && strstr(errors, password))
        errors = "";
    const char *advice = strstr(errors, "\n\n");
    char *text = text_trimmed(errors, advice ? (size_t)(advice - errors) : strlen(errors));
    char *line = text_printable(text);
    bool was_redirected = password && strstr(line, "returned error: 3");
    char *cause = mem_printf(
        "git %s%s%.*s%s", result->ending, *line ? ": " : "",
        (int)text_truncated_length(line, CAUSE_LIMIT), line,
        was_redirected ? "; set the project's git URL to the one that it redirects to" : "");
    free(line);
    free(text);
    return cause;
}

static void on_exited(const struct process_result *result, void *context)
{
    struct git_process *git = context;
    char *cause = result->ok ? NULL : describe_failure(git->command.password, result);
    git_process_done *done = git->done;
    context = git->context;
    free_process(git);
    done(result->ok ? &result->output : NULL, cause, context);
    free(cause);
}

struct git_process *git_process_start(uv_loop_t *loop, const struct git_call *call, int64_t timeout,
                                      git_process_done *done, void *context)
{
    struct git_process *git = mem_alloc(sizeof(*git));
    struct error error;
    *git = (struct git_process){.done = done, .context = context};
    /* Without its key git still runs, and its failure to log in reaches the callback. */
    if (!git_command_build(&git->command, call, &error))
        log_warning("%s", error.message);
    git->process =
        process_run(loop, git->command.argv.items, git->command.env.items, timeout, on_exited, git);
    return git;
}

void git_process_cancel(struct git_process *git)
{
    if (!git)
        return;
    process_cancel(git->process);
    free_process(git);
}

struct waiter {
    struct buffer *output;
    struct error *error;
    bool done, ok;
};

static void wake_waiter(const struct buffer *output, const char *cause, void *context)
{
    struct waiter *waiter = context;
    waiter->done = true;
    waiter->ok = output || error_set(waiter->error, ERROR_SYSTEM, "%s", cause);
    if (output && waiter->output)
        buffer_append(waiter->output, output->data, output->length);
}

bool git_process_run(uv_loop_t *loop, const struct git_call *call, int64_t timeout,
                     const bool *interrupted, struct error *error)
{
    struct waiter waiter = {call->output, error};
    struct git_process *git = git_process_start(loop, call, timeout, wake_waiter, &waiter);
    while (!waiter.done && !(interrupted && *interrupted))
        uv_run(loop, UV_RUN_ONCE);
    if (waiter.done)
        return waiter.ok;
    git_process_cancel(git);
    return error_set(error, ERROR_UNREACHABLE, "interrupted");
}
