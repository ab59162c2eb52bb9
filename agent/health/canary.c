#include "agent/health/canary.h"

#include <stdlib.h>
#include <string.h>

#include "agent/job/environment.h"
#include "agent/selftest/selftest.h"
#include "common/os/file.h"
#include "common/util/json.h"
#include "common/util/text.h"

struct process *canary_start(const struct ward_settings *settings, const json_t *device,
                             process_done *done, void *context, struct error *error)
{
    json_t *env = environment_for_device(settings->helpers, device, error);
    if (!env)
        return NULL;
    /* Most drivers do without one, so the canary runs even if it cannot be made. */
    file_make_dirs(settings->folder, error);
    struct strings variables = {0};
    json_set_text(env, "HOME", settings->folder);
    json_set_text(env, "TMPDIR", settings->folder);
    environment_to_strings(env, &variables);

    struct strings argv = {0};
    helper_programs_start_argv(settings->helpers, settings->helpers->selftest, &argv);
    strings_add(&argv, "--canary");
    struct process *process = process_run(settings->loop, argv.items, variables.items,
                                          settings->canary_timeout, done, context);
    strings_free(&argv);
    strings_free(&variables);
    json_decref(env);
    return process;
}

/* The sentence that goes with its exit status, for the caller to free; or NULL. */
static char *find_verdict(const struct process_result *result)
{
    const struct buffer *output = &result->output;
    char *mark = mem_printf(SELFTEST_CANARY_VERDICT, result->exit_status);
    size_t length = strlen(mark);
    const char *found = memmem(buffer_text(output), output->length, mark, length);
    free(mark);
    return found ? mem_strndup(found + length, strcspn(found + length, "\n")) : NULL;
}

enum canary_result canary_judge(const struct process_result *result, char **reason)
{
    *reason = find_verdict(result);
    if (!*reason) {
        *reason = mem_printf("Its canary %s%s.", result->ending,
                             result->exit_status < 0 ? "" : " before it came to a verdict");
        return CANARY_FAILED;
    }
    switch (result->exit_status) {
    case EXIT_PASSED:
        return CANARY_PASSED;
    case EXIT_CANARY_NO_MEMORY:
        return CANARY_NO_MEMORY;
    case EXIT_CANARY_IMPOSSIBLE:
        return CANARY_IMPOSSIBLE;
    default:
        return CANARY_FAILED;
    }
}
