#include "agent/exec/step.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/os/process_tree.h"
#include "agent/os/processes.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/signals.h"
#include "common/util/units.h"

/* How long a filter such as `> >(tee log)` gets to drain after the program has ended. */
#define LINGER SECOND
/* After SIGKILL: this and twice the grace. Freeing much pinned memory takes a while. */
#define KILL_WAIT (5 * SECOND)
/* Not every process of the job is our child, so not every end wakes us. */
#define RECHECK 50
#define READ_SIZE 65536
#define FINAL_READS 64
/* The grace, divided by this, is how long we wait for a TERM that the program has had already. */
#define SWEEP_SHARE 10

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

/*
 *   RUNNING ──▶ LINGERING ──▶ ASKED ──▶ KILLED ──▶ given up
 *      └──────────────────────▶ at the timeout, or told to stop
 *
 * Each phase ends the step as soon as no process is left. A polite signal comes first because a
 * process that is killed inside a driver call can leave device memory held.
 */
enum phase { RUNNING, LINGERING, ASKED, KILLED };

struct run {
    const struct step *step;
    pid_t leader;
    int output; /* -1 after its end */
    bool leader_ended;
    enum phase phase;
    int64_t start;
    int64_t deadline; /* of the phase */
    struct step_result result;
};

/* What a child reports if it does not become the program. */
struct setback {
    int number;
    struct error host_error;
};

static bool become_user(const struct job_user *user, int output, struct error *error)
{
    /* Linux lets only a pipe's owner open it again, as `echo > /dev/stderr` does. */
    if (user && fchown(output, user->uid, user->gid) != 0)
        errno = 0; /* macOS has no need of it, and refuses */
    return job_user_become(user) || error_errno(error, "cannot become the job user");
}

struct child {
    const struct step *step;
    int output;
    int report;
};

static _Noreturn void become_program(void *context)
{
    const struct child *child = context;
    const struct step *step = child->step;
    int output = child->output;
    struct setback setback = {EPERM};
    signals_reset();
    if (step->env)
        environ = (char **)step->env;
    if (!step->view || mount_ns_enter(step->view, step->folder, step->user, &setback.host_error)) {
        bool is_user = become_user(step->user, output, &setback.host_error);
        process_tree_enter(); /* after a change of user, which would undo a part of it */
        if (is_user && dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0 &&
            (!step->input || dup2(step->input, STDIN_FILENO) >= 0) &&
            (step->view || chdir(step->folder) == 0))
            execvp(step->argv[0], step->argv);
        setback.number = errno;
    }
    file_write_all(child->report, &setback, sizeof(setback));
    _exit(127);
}

static void read_setback(struct run *run, int report)
{
    struct buffer bytes = {0};
    struct setback setback;
    if (file_read_to_end(report, sizeof(setback), &bytes) && bytes.length == sizeof(setback)) {
        memcpy(&setback, bytes.data, sizeof(setback));
        run->result.exec_error = setback.number;
        run->result.host_error = setback.host_error;
    }
    buffer_free(&bytes);
}

static pid_t start_child(struct child *child)
{
    /* Views, users and marks allocate or change the process, so they need memory of their own. */
    bool is_light = !child->step->view && !child->step->user && !process_tree_is_traced();
    char **own = environ;
    pid_t id = processes_start(become_program, child, is_light);
    environ = own;
    return id;
}

static void spawn(struct run *run)
{
    int output[2] = {-1, -1};
    int report[2] = {-1, -1}; /* closed by a successful exec */
    run->leader = file_open_pipe(output) && file_open_pipe(report)
                      ? start_child(&(struct child){run->step, output[1], report[1]})
                      : -1;
    if (run->leader < 0)
        run->result.fork_error = errno;
    file_close(&output[1]);
    file_close(&report[1]);

    if (run->leader > 0) {
        read_setback(run, report[0]);
        process_tree_add(run->leader);
    }
    file_close(&report[0]);
    run->output = output[0];
    fcntl(run->output, F_SETFL, O_NONBLOCK);
}

/* Returns whether there was anything to read. */
static bool copy_output(struct run *run)
{
    char bytes[READ_SIZE];
    ssize_t count = run->output >= 0 ? read(run->output, bytes, sizeof(bytes)) : 0;
    if (count > 0)
        run->step->output(bytes, (size_t)count, run->step->context);
    else if (count == 0)
        file_close(&run->output);
    return count > 0;
}

/* Reaps what has ended, and returns whether any process of the step is left. */
static bool reap(struct run *run)
{
    int status;
    pid_t ended;
    /* A job may stop its own processes. Any other step is continued if it is stopped. */
    int options = run->step->monitor ? WNOHANG : WNOHANG | WUNTRACED;
    while ((ended = waitpid(-1, &status, options)) > 0) {
        if (WIFSTOPPED(status)) {
            kill(ended, SIGCONT);
        } else if (ended == run->leader) {
            run->leader_ended = true;
            run->result.wait_status = status;
            run->result.duration = clock_monotonic() - run->start;
        }
    }
    bool is_left = ended == 0 || (process_tree_is_traced() && process_tree_signal(0, NULL));
    if (run->leader_ended && run->step->monitor)
        resource_monitor_command_ended(run->step->monitor, !is_left && !run->result.wait_status);
    return is_left;
}

static void signal_all(const struct run *run, int signal_number)
{
    /* Once to each: a second TERM makes many programs skip their clean-up. */
    if (!process_tree_signal(signal_number, NULL) || signal_number == SIGKILL)
        kill(-run->leader, signal_number);
}

static void enter(struct run *run, enum phase phase)
{
    const int64_t lengths[] = {run->step->timeout, LINGER, run->step->grace,
                               KILL_WAIT + 2 * run->step->grace};
    run->phase = phase;
    run->deadline = clock_monotonic() + lengths[phase];
    if (phase == ASKED) {
        signal_all(run, SIGTERM);
        signal_all(run, SIGCONT);
    }
}

/* Moves to the next phase if it is time. Returns false when there is none. */
static bool advance(struct run *run)
{
    bool due = clock_monotonic() >= run->deadline;
    if (run->phase == RUNNING && run->leader_ended) {
        enter(run, LINGERING);
    } else if (run->phase == RUNNING && (due || run->result.stopped)) {
        run->result.timed_out = !run->result.stopped;
        enter(run, ASKED);
    } else if (run->phase == LINGERING && (due || run->output < 0 || run->result.stopped)) {
        enter(run, ASKED);
    } else if (run->phase == ASKED && due) {
        enter(run, KILLED);
    } else if (run->phase == KILLED && due) {
        run->result.unkillable = true;
        return false;
    }
    if (run->phase == KILLED) /* each time round, for those that were forking meanwhile */
        signal_all(run, SIGKILL);
    return true;
}

static void wait_for_news(struct run *run)
{
    struct pollfd fds[] = {
        {run->output, POLLIN},
        {run->step->children_fd, POLLIN},
        {run->phase == RUNNING ? run->step->stop_fd : -1, POLLIN},
    };
    int64_t limit = run->phase == RUNNING ? process_tree_trace() : RECHECK;
    if (run->step->monitor && run->phase <= LINGERING) {
        int64_t wait = resource_monitor_poll(run->step->monitor);
        run->result.stopped |= wait < 0;
        limit = wait < 0 ? 0 : wait < limit ? wait : limit;
    }
    int64_t left = run->deadline - clock_monotonic();
    if (poll(fds, ARRAY_SIZE(fds), (int)(left < 0 ? 0 : left < limit ? left : limit)) <= 0)
        return;
    if (fds[0].revents)
        copy_output(run);
    if (fds[1].revents)
        signals_drain(run->step->children_fd);
    run->result.stopped |= fds[2].revents != 0;
}

static bool died_of_term(int status)
{
    return WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM
                               : WEXITSTATUS(status) == SHELL_SIGNAL_BASE + SIGTERM;
}

/*
 * Slurm, or a host that shuts down, sends TERM to one process after another. If that is what ended
 * the program, ours is on its way. It leaves no outcome, so the job is retried and not blamed.
 */
static void await_own_term(struct run *run)
{
    struct pollfd stop = {run->step->stop_fd, POLLIN};
    int64_t deadline = clock_monotonic() + run->step->grace / SWEEP_SHARE;
    for (int64_t left; !run->result.stopped && (left = deadline - clock_monotonic()) > 0;)
        run->result.stopped = poll(&stop, 1, (int)left) > 0;
}

struct step_result step_run(const struct step *step)
{
    struct run run = {.step = step, .start = clock_monotonic()};
    spawn(&run);
    run.result.group = run.leader;
    enter(&run, RUNNING);
    while (run.leader > 0 && reap(&run) && advance(&run))
        wait_for_news(&run);
    /* Bounded, in case the pipe was handed to a process outside the tree. */
    for (int i = 0; i < FINAL_READS && copy_output(&run); i++)
        continue;
    file_close(&run.output);
    if (!run.result.timed_out && died_of_term(run.result.wait_status))
        await_own_term(&run);
    return run.result;
}
