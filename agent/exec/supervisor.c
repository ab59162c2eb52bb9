#include "agent/exec/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/devices/backends/opencl/device_use.h"
#include "agent/exec/staging_dir.h"
#include "agent/exec/supervisor_state.h"
#include "agent/job/results_file.h"
#include "agent/job/script.h"
#include "agent/job/secrets_fd.h"
#include "agent/job/spool.h"
#include "agent/job/spool_owners.h"
#include "agent/os/process_tree.h"
#include "agent/os/ownership.h"
#include "agent/workspace/workspace.h"
#include "common/jobfile/run_spec.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/os/signals.h"

/* A longer command gains nothing to speak of from used folders, and leaves none. */
#define BRIEF_COMMAND 100

/* A full FIFO or an absent agent is no matter: the next reader looks at the spool itself. */
static void wake_agent(const struct supervision *supervisor)
{
    file_write_all(supervisor->wake, "", 1);
}

static void add_to_log(const char *bytes, size_t length, void *context)
{
    struct supervision *supervisor = context;
    capped_log_write(&supervisor->log, bytes, length);
    wake_agent(supervisor);
    if (supervisor->plan.checks_sanitizers)
        sanitizer_scan_write(&supervisor->sanitizers, bytes, length);
}

static void add_masked_to_log(const char *bytes, size_t length, void *context)
{
    struct supervision *supervisor = context;
    struct buffer masked = {0};
    masker_write(supervisor->masker, bytes, length, &masked);
    add_to_log(buffer_text(&masked), masked.length, supervisor);
    buffer_free(&masked);
}

static void add_held_back_to_log(struct supervision *supervisor)
{
    struct buffer masked = {0};
    masker_finish(supervisor->masker, &masked);
    add_to_log(buffer_text(&masked), masked.length, supervisor);
    buffer_free(&masked);
}

/* The signal that a shell reports with that status, if it is a crash. */
static int crash_behind(int exit_status)
{
    static const int crashes[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGKILL};
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++) {
        if (exit_status == SHELL_SIGNAL_BASE + crashes[i])
            return crashes[i];
    }
    return 0;
}

static char *explain_not_started(const struct plan *plan, int number)
{
    const char *program = plan->command.items[0];
    if (number != ENOENT)
        return mem_printf("'%.200s' cannot be run (%s); check that it is an executable file for "
                          "that host",
                          program, strerror(number));
    if (script_runs_from_file(plan))
        return mem_printf("'%.200s' was not found on the host; install it there, or name another "
                          "interpreter in the script's #! line",
                          program);
    /* exec gives the same error for a missing interpreter or dynamic loader. */
    if (strchr(program, '/') &&
        file_exists(*program == '/' ? program : path_in(plan->folder, program).text))
        return mem_printf("'%.200s' is there, but its interpreter is not; check its #! line and "
                          "its line endings, or build it for that host",
                          program);
    if (strchr(program, ' '))
        return mem_printf("'%.200s' was not found on the host; give each word as an argument of "
                          "its own, or put 'bash -eo pipefail -c' first",
                          program);
    return mem_printf("'%.200s' was not found on the host; install it there, or send it with the "
                      "source and name it by its path",
                      program);
}

static void note_not_started(struct outcome *outcome, const struct plan *plan, int number)
{
    char *note = explain_not_started(plan, number);
    outcome_set(outcome, ENDING_NOT_STARTED, note);
    free(note);
}

static void note_status(struct outcome *outcome, int status)
{
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : crash_behind(WEXITSTATUS(status));
    outcome_set(outcome, signal_number ? ENDING_KILLED : ENDING_EXITED, NULL);
    if (signal_number)
        snprintf(outcome->signal, sizeof(outcome->signal), "%s", signal_name(signal_number).text);
    else
        outcome->exit_status = WEXITSTATUS(status);
}

static enum device_use read_evidence(const struct plan *plan)
{
    int64_t length = plan->evidence ? file_size(plan->evidence) : 0;
    if (length == DEVICE_USE_QUEUED)
        return DEVICE_USE_YES;
    return length == DEVICE_USE_WATCHED && plan->opencl_only ? DEVICE_USE_NO : DEVICE_USE_UNKNOWN;
}

/* Returns whether the command ran, so that it may have left reports. */
static bool run_command(struct supervision *supervisor)
{
    struct outcome *outcome = &supervisor->outcome;
    struct step step = supervisor->step;
    step.argv = supervisor->plan.command.items;
    step.env = supervisor->plan.env.items;
    step.timeout = supervisor->plan.timeout;
    step.view = supervisor->view;
    step.monitor = &supervisor->monitor;
    step.output = supervisor->masker ? add_masked_to_log : add_to_log;
    step.context = supervisor;
    struct step_result result = step_run(&step);
    if (supervisor->masker)
        add_held_back_to_log(supervisor);

    resource_monitor_command_ended(step.monitor, false); /* if it could not be started or ended */
    outcome->duration = result.duration;
    outcome->device.use = read_evidence(&supervisor->plan);
    outcome->stuck_group = result.unkillable ? result.group : 0;
    if (result.fork_error)
        supervision_fault(supervisor, "the host cannot start a process",
                          strerror(result.fork_error));
    else if (result.unkillable)
        supervision_fault(supervisor, "a process of the job outlasted SIGKILL",
                          "its driver may be stuck");
    else if (result.host_error.code)
        outcome_set(outcome, ENDING_INFRA_ERROR, result.host_error.message);
    else if (result.exec_error)
        note_not_started(outcome, &supervisor->plan, result.exec_error);
    else if (result.stopped)
        outcome_set(outcome, ENDING_STOPPED, NULL);
    else if (result.timed_out)
        outcome_set(outcome, ENDING_TIMED_OUT, NULL);
    else
        note_status(outcome, result.wait_status);
    return !result.fork_error && !result.unkillable && !result.exec_error && !result.stopped;
}

/* The self-test writes its results itself, and so needs a desk as the helpers do. */
static bool run_selftest(struct supervision *supervisor)
{
    struct error error;
    bool is_laid = desk_lay(&supervisor->plan, BUILTIN_SELFTEST, &error);
    bool has_run = is_laid && run_command(supervisor);
    if (!is_laid || !desk_clear(&supervisor->plan, BUILTIN_SELFTEST, &error))
        outcome_set(&supervisor->outcome, ENDING_INFRA_ERROR, error.message);
    return has_run;
}

/* Whether nothing of the attempt remains, in this process or below it. */
static bool is_clean(const struct supervision *supervisor)
{
    return !supervisor->pouch && !process_tree_is_traced() && waitpid(-1, NULL, WNOHANG) < 0;
}

/* Returns whether the workspace is left for another attempt. */
static bool clear_workspace(const struct supervision *supervisor,
                            const struct workspace_state *before)
{
    const struct plan *plan = &supervisor->plan;
    const struct outcome *outcome = &supervisor->outcome;
    /* Any other job may have left a container running, with these folders mounted. */
    bool passed_at_once = outcome->ending == ENDING_EXITED && !outcome->exit_status &&
                          outcome->duration < BRIEF_COMMAND;
    if (passed_at_once && !plan->user && is_clean(supervisor) &&
        workspace_is_untouched(plan->workspace, before))
        return true;
    /* What cannot be removed now, the agent tries again and reports. */
    ownership_remove_tree(plan->workspace, &(struct error){0});
    return false;
}

/* Returns whether it has left the workspace for another attempt. */
static bool carry_out_plan(struct supervision *supervisor, int log_fd)
{
    struct error error;
    struct plan *plan = &supervisor->plan;
    bool ready = plan_read(plan, SPOOL_PLAN, &error);
    supervisor->step.folder = plan->folder;
    supervisor->step.user = plan->user;
    supervisor->step.grace = plan->grace;
    capped_log_start(&supervisor->log, log_fd, plan->log_cap);

    struct workspace_state before = {0};
    if (ready) {
        before = workspace_look(plan->workspace);
        resource_monitor_start(&supervisor->monitor, plan);
    } else {
        outcome_set(&supervisor->outcome, ENDING_INFRA_ERROR, error.message);
    }
    bool has_run = ready && before_command(supervisor) &&
                   (plan->writes_results ? run_selftest(supervisor) : run_command(supervisor));

    supervisor->outcome.log_checksum = capped_log_finish(&supervisor->log);
    supervisor->outcome.log_length = supervisor->log.length;
    if (has_run)
        after_command(supervisor);
    resource_monitor_finish(&supervisor->monitor, &supervisor->outcome);
    if (!results_file_checksum(".", &supervisor->outcome.results_checksum))
        supervision_fault(supervisor, "the agent could not read the test results", strerror(errno));
    supervision_release_caches(supervisor);
    if (supervisor->log.failure) {
        supervision_fault(supervisor, "the agent could not write the log",
                          strerror(supervisor->log.failure));
        supervisor->outcome.log_checksum = (struct checksum){0};
    }
    bool is_left = ready && clear_workspace(supervisor, &before);
    plan_free(plan);
    return is_left;
}

static bool write_outcome(const struct supervision *supervisor, bool is_untouched)
{
    json_t *json = outcome_to_json(&supervisor->outcome);
    json_set_bool(json, SPOOL_UNTOUCHED, is_untouched);
    /* On a full disk, the plan's file is reused, since that needs no new block and no new inode. */
    struct error error;
    bool written =
        json_write_file(SPOOL_OUTCOME, json, &error) ||
        (json_overwrite_file(SPOOL_PLAN, json, &error) && rename(SPOOL_PLAN, SPOOL_OUTCOME) == 0);
    json_decref(json);
    wake_agent(supervisor);
    return written;
}

int supervisor_begin(void)
{
    setsid();
    process_tree_adopt_orphans();
    return signals_watch_children();
}

enum shift_end supervise(struct charge *charge, int children_fd)
{
    int registration = spool_owner_register(charge->fds[CHARGE_FOLDER], SPOOL_SUPERVISOR);
    int log_fd = children_fd >= 0 && fchdir(charge->fds[CHARGE_FOLDER]) == 0
                     ? open(SPOOL_LOG, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                     : -1;
    if (log_fd < 0)
        return SHIFT_FAILED;
    struct supervision supervisor = {
        .step = {.stop_fd = charge->fds[CHARGE_CONTROL], .children_fd = children_fd},
        .wake = charge->fds[CHARGE_WAKE],
        .pouch = pouch_open(charge->fds[CHARGE_POUCH]),
    };
    supervisor.masker = masker_open(json_object_get(supervisor.pouch, POUCH_SECRETS), MASKER_PLAIN);
    bool is_untouched = carry_out_plan(&supervisor, log_fd);
    bool can_go_on = is_clean(&supervisor);
    masker_close(supervisor.masker);
    sanitizer_scan_free(&supervisor.sanitizers);
    json_decref(supervisor.pouch);
    close(log_fd);

    if (!write_outcome(&supervisor, is_untouched))
        return SHIFT_FAILED;
    file_close(&registration);
    charge_close(charge);
    process_tree_forget();
    return can_go_on && chdir("/") == 0 ? SHIFT_CLEAN : SHIFT_LAST;
}
