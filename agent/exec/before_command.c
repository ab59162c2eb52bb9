/* The supervisor's first stage: the job's files, then its environment. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/devices/backends/opencl/device_use.h"
#include "agent/exec/supervisor_state.h"
#include "agent/job/commit_file.h"
#include "agent/job/script.h"
#include "agent/job/secrets_fd.h"
#include "agent/job/spool.h"
#include "common/jobfile/job_env.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/os/signals.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define FETCH_TIMEOUT (30 * MINUTE)
#define UNPACK_TIMEOUT HOUR
#define SETUP_TIMEOUT (10 * MINUTE)
#define SETUP_WORDS_KEPT 300
#define ENVIRONMENT_LIMIT (16 * MIB)

/* ---- Files ---- */

static bool take_filling(struct supervision *supervisor, const struct helper_run *run)
{
    struct outcome *outcome = &supervisor->outcome;
    if (outcome->ending == ENDING_STOPPED)
        return false;
    if (run->status != 0)
        outcome_set(outcome, run->status == FILL_REFUSED ? ENDING_NOT_STARTED : ENDING_INFRA_ERROR,
                    run->note);
    outcome->remote_fault = run->status == FILL_UNREACHABLE;
    return run->status == 0;
}

static bool fetch(struct supervision *supervisor)
{
    if (!supervisor->plan.fetch.count)
        return true;
    struct helper_run run = supervision_run_helper(supervisor, &supervisor->plan.fetch,
                                                   POUCH_GIT_CREDENTIAL, FETCH_TIMEOUT);
    unlink(SPOOL_GIT_KEY); /* in case the helper was killed */
    json_object_del(supervisor->pouch, POUCH_GIT_CREDENTIAL);
    if (commit_file_read(".", supervisor->outcome.commit))
        file_write_all(supervisor->wake, "", 1); /* the agent reports the commit at once */
    if (!run.timed_out)
        return take_filling(supervisor, &run);
    supervision_fault(supervisor, "the source could not be fetched with git", run.note);
    supervisor->outcome.remote_fault = true;
    return false;
}

static bool unpack(struct supervision *supervisor)
{
    if (!supervisor->plan.unpack.count)
        return true;
    struct helper_run run =
        supervision_run_helper(supervisor, &supervisor->plan.unpack, NULL, UNPACK_TIMEOUT);
    return take_filling(supervisor, &run);
}

/* A fixed path is a promise. Hiding is a precaution, which a host without namespaces goes without.
 */
static void choose_view(struct supervision *supervisor)
{
    const struct mount_ns *view = &supervisor->plan.view;
    if (view->path || (view->hidden.count && mount_ns_is_possible(supervisor->plan.user)))
        supervisor->view = view;
}

/* ---- The environment, as NAME=value ---- */

/* Whether it is one of the masks, or a fact that the farm states. */
static bool is_fixed(const char *variable)
{
    char *name = mem_strndup(variable, strcspn(variable, "="));
    struct error refusal;
    bool fixed = text_equal(name, JOB_ENV_DEVICE_USE) || !job_env_check_name(name, &refusal);
    free(name);
    return fixed;
}

/* Takes the variable over. */
static void put_variable(struct strings *env, char *variable)
{
    size_t name_length = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < env->count; i++) {
        if (strncmp(env->items[i], variable, name_length) == 0) {
            free(env->items[i]);
            env->items[i] = variable;
            return;
        }
    }
    strings_take(env, variable);
}

static void add_secrets(struct supervision *supervisor)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(supervisor->pouch, POUCH_SECRETS), name, value) {
        if (json_is_string(value) && !is_fixed(name))
            put_variable(&supervisor->plan.env,
                         mem_printf("%s=%s", name, json_string_value(value)));
    }
}

static bool is_the_shells_own(const char *variable)
{
    static const char *const starts[] = {"_=", "PWD=", "OLDPWD=", "SHLVL="};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (text_starts_with(variable, starts[i]))
            return true;
    }
    return false;
}

/* dump is what `env -0` printed. */
static void adopt_environment(struct strings *env, const struct buffer *dump)
{
    struct strings adopted = {0};
    for (size_t at = 0; at < dump->length; at += strlen(dump->data + at) + 1) {
        if (!is_fixed(dump->data + at) && !is_the_shells_own(dump->data + at))
            strings_add(&adopted, dump->data + at);
    }
    for (size_t i = 0; i < env->count; i++) {
        if (is_fixed(env->items[i]))
            strings_add(&adopted, env->items[i]);
    }
    strings_free(env);
    *env = adopted;
}

/* ---- The agent's setup script: a step of its own, of which only the variables are kept ---- */

static void keep_last_words(const char *bytes, size_t length, void *context)
{
    struct buffer *words = context;
    buffer_append(words, bytes, length);
    if (words->length > SETUP_WORDS_KEPT)
        buffer_drop_front(words, words->length - SETUP_WORDS_KEPT);
}

static char *describe_failure(const struct step_result *result)
{
    int status = result->wait_status;
    if (result->fork_error || result->exec_error)
        return mem_printf("cannot be run (%s)",
                          strerror(result->fork_error ? result->fork_error : result->exec_error));
    if (result->timed_out)
        return mem_printf("took over %s", units_duration(SETUP_TIMEOUT).text);
    if (WIFSIGNALED(status))
        return mem_printf("died of %s", signal_name(WTERMSIG(status)).text);
    return WEXITSTATUS(status) ? mem_printf("failed with status %d", WEXITSTATUS(status))
                               : mem_printf("left by 'exit' or 'exec', where it must return");
}

static void blame_setup(struct supervision *supervisor, const struct step_result *result,
                        const struct buffer *words)
{
    char *failure = describe_failure(result);
    char *trimmed = text_trimmed(buffer_text(words), words->length);
    char *line = text_printable(trimmed);
    char *note = mem_printf("the agent's setup script %.100s %s%s%s", supervisor->plan.setup,
                            failure, *line ? ": " : "", line);
    outcome_set(&supervisor->outcome, ENDING_INFRA_ERROR, note);
    free(note);
    free(line);
    free(trimmed);
    free(failure);
}

static bool set_up(struct supervision *supervisor)
{
    static const char script[] = "ci_farm_dump=$1; shift; . \"$0\"\n"
                                 "/usr/bin/env -0 >| \"$ci_farm_dump\"";
    struct plan *plan = &supervisor->plan;
    if (!plan->setup)
        return true;
    struct path dump_path = path_in(plan->workspace, PLAN_SETUP_DUMP);
    /* What module systems and conda tell people to source is written for bash. */
    struct strings argv = {0};
    script_add_default_shell(&argv);
    strings_add(&argv, "-c");
    strings_add(&argv, script);
    strings_add(&argv, plan->setup);
    strings_add(&argv, dump_path.text);
    struct buffer words = {0};
    struct step step = supervisor->step;
    step.argv = argv.items;
    step.env = plan->env.items;
    step.view = supervisor->view;
    step.timeout = SETUP_TIMEOUT;
    step.output = keep_last_words;
    step.context = &words;
    struct step_result result = step_run(&step);
    strings_free(&argv);

    struct buffer dump = {0};
    struct error absent;
    bool ok = !result.stopped && !result.timed_out && result.wait_status == 0 &&
              file_read(dump_path.text, ENVIRONMENT_LIMIT, &dump, &absent) && dump.length;
    if (ok)
        adopt_environment(&plan->env, &dump);
    else if (result.stopped)
        outcome_set(&supervisor->outcome, ENDING_STOPPED, NULL);
    else if (result.host_error.code)
        outcome_set(&supervisor->outcome, ENDING_INFRA_ERROR, result.host_error.message);
    else
        blame_setup(supervisor, &result, &words);
    unlink(dump_path.text);
    buffer_free(&dump);
    buffer_free(&words);
    return ok;
}

bool before_command(struct supervision *supervisor)
{
    choose_view(supervisor);
    if (!supervision_hold_caches(supervisor) || !fetch(supervisor) || !unpack(supervisor) ||
        !set_up(supervisor))
        return false;
    if (*supervisor->outcome.commit)
        put_variable(&supervisor->plan.env,
                     mem_printf("CI_FARM_COMMIT=%s", supervisor->outcome.commit));
    add_secrets(supervisor); /* after the setup, whose environment passes through a file */
    return true;
}
