#include "agent/exec/supervisor_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/cache/lru_dir.h"
#include "agent/exec/staging_dir.h"
#include "agent/job/secrets_fd.h"
#include "agent/workspace/workspace.h"
#include "common/util/text.h"
#include "common/util/units.h"

void supervision_fault(struct supervision *supervisor, const char *what, const char *cause)
{
    char *note = mem_printf("%s: %s", what, cause);
    outcome_set(&supervisor->outcome, ENDING_INFRA_ERROR, note);
    free(note);
}

static void add_to_note(const char *bytes, size_t length, void *context)
{
    struct buffer *note = context;
    if (note->length < KIB)
        buffer_append(note, bytes, length);
}

/* As step.input, or -1. */
static int open_input(const json_t *pouch, const char *key, struct error *error)
{
    json_t *value = key ? json_object_get(pouch, key) : NULL;
    if (!value)
        return 0;
    json_t *part = json_pack("{s:O}", key, value);
    int input = pouch_seal(part, ".", error);
    json_decref(part);
    return input;
}

static struct helper_run run_helper(struct supervision *supervisor, const struct strings *argv,
                                    const char *pouch_key, int64_t timeout)
{
    struct helper_run run = {.status = -1};
    struct buffer said = {0};
    struct error error;
    struct step step = supervisor->step;
    step.argv = argv->items;
    step.env = supervisor->plan.helper_env.items;
    step.timeout = timeout;
    step.input = open_input(supervisor->pouch, pouch_key, &error);
    step.output = add_to_note;
    step.context = &said;
    if (step.input < 0) {
        text_copy_truncated(run.note, sizeof(run.note), error.message);
        return run;
    }
    struct step_result result = step_run(&step);
    if (step.input)
        close(step.input);

    int failure = result.fork_error ? result.fork_error : result.exec_error;
    bool exited = !failure && !result.timed_out && WIFEXITED(result.wait_status);
    char *note = exited             ? text_trimmed(buffer_text(&said), said.length)
                 : failure          ? mem_printf("ci-workspace cannot run (%s)", strerror(failure))
                 : result.timed_out ? mem_printf("it took over %s", units_duration(timeout).text)
                                    : mem_printf("ci-workspace failed or ran out of memory");
    masker_clean(supervisor->masker, &note);
    text_copy_truncated(run.note, sizeof(run.note), note);
    run.status = exited ? WEXITSTATUS(result.wait_status) : -1;
    run.timed_out = result.timed_out;
    if (result.stopped)
        outcome_set(&supervisor->outcome, ENDING_STOPPED, NULL);
    buffer_free(&said);
    free(note);
    return run;
}

struct helper_run supervision_run_helper(struct supervision *supervisor, const struct strings *argv,
                                         const char *pouch_key, int64_t timeout)
{
    const char *verb = argv->items[1];
    struct helper_run run = {0};
    struct error error;
    workspace_reopen(supervisor->plan.folder, supervisor->plan.user);
    bool is_laid = desk_lay(&supervisor->plan, verb, &error);
    if (is_laid)
        run = run_helper(supervisor, argv, pouch_key, timeout);
    if (!is_laid || !desk_clear(&supervisor->plan, verb, &error)) {
        run.status = -1;
        text_copy_truncated(run.note, sizeof(run.note), error.message);
    }
    return run;
}

bool supervision_hold_caches(struct supervision *supervisor)
{
    const struct strings *caches = &supervisor->plan.caches;
    struct error error;
    bool ok = job_user_impersonate(supervisor->plan.user, &error);
    supervisor->holds = mem_alloc((caches->count + 1) * sizeof(int));
    for (size_t i = 0; i < caches->count; i++) {
        supervisor->holds[i] = ok ? lru_dir_lock(caches->items[i], LRU_LOCK_SHARED, &error) : -1;
        ok = supervisor->holds[i] >= 0;
    }
    job_user_restore(supervisor->plan.user);
    if (!ok)
        outcome_set(&supervisor->outcome, ENDING_INFRA_ERROR, error.message);
    return ok;
}

void supervision_release_caches(struct supervision *supervisor)
{
    for (size_t i = 0; supervisor->holds && i < supervisor->plan.caches.count; i++)
        lru_dir_unlock(&supervisor->holds[i]);
    free(supervisor->holds);
    supervisor->holds = NULL;
}
