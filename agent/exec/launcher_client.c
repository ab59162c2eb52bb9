#include "agent/exec/launcher_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/exec/launch_request.h"
#include "agent/job/secrets_fd.h"
#include "agent/job/spool.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/loop.h"
#include "common/os/path.h"

#define FIFO_FLAGS (O_NONBLOCK | O_CLOEXEC)

static void release(struct launcher *launcher)
{
    file_close(&launcher->socket);
    loop_close_handle(launcher->process);
    launcher->process = NULL;
}

void launcher_continue(const struct launcher *launcher)
{
    if (launcher->process)
        uv_process_kill(launcher->process, SIGCONT);
}

void launcher_close(struct launcher *launcher)
{
    launcher_continue(launcher); /* a stopped launcher would never exit */
    release(launcher);
}

static void on_launcher_exited(uv_process_t *process, int64_t status, int signal_number)
{
    log_warning("the launcher ended (status %d, signal %d); running jobs carry on", (int)status,
                signal_number);
    release(process->data);
}

static bool start_launcher(struct launcher *launcher, struct error *error)
{
    int ends[2];
    int failure = uv_socketpair(SOCK_STREAM, 0, ends, 0, 0);
    if (!failure) {
        /* In a session of its own and with none of our streams: it may outlive us by hours. */
        uv_stdio_container_t stdio[LAUNCHER_SOCKET + 1] = {
            [LAUNCHER_SOCKET] = {UV_INHERIT_FD, {.fd = ends[1]}},
        };
        char *argv[] = {(char *)launcher->program, NULL};
        uv_process_options_t options = {
            .exit_cb = on_launcher_exited,
            .file = argv[0],
            .args = argv,
            .flags = UV_PROCESS_DETACHED,
            .stdio_count = ARRAY_SIZE(stdio),
            .stdio = stdio,
        };
        launcher->socket = ends[0];
        launcher->process = mem_alloc(sizeof(*launcher->process));
        launcher->process->data = launcher;
        failure = uv_spawn(launcher->loop, launcher->process, &options);
        close(ends[1]);
    }
    if (failure)
        release(launcher);
    return !failure || error_set(error, ERROR_SYSTEM, "cannot start %s: %s", launcher->program,
                                 uv_strerror(failure));
}

static bool request_supervisor(struct launcher *launcher, const struct charge *charge,
                               struct error *error)
{
    /* A send to a full socket blocks the agent for as long as the launcher is stopped. */
    if (launcher->socket >= 0 && poll(&(struct pollfd){launcher->socket, POLLOUT}, 1, 0) == 0)
        launcher_continue(launcher);
    if (launcher->socket >= 0 && charge_send(launcher->socket, charge))
        return true;
    launcher_close(launcher);
    return start_launcher(launcher, error) && (charge_send(launcher->socket, charge) ||
                                               error_errno(error, "cannot reach the launcher"));
}

/* A spool that has served before has its FIFOs already. */
static int open_fifo(const char *spool, const char *name, int mode)
{
    struct path path = path_in(spool, name);
    bool is_there = mkfifo(path.text, 0600) == 0 || errno == EEXIST;
    return is_there ? open(path.text, mode | FIFO_FLAGS) : -1;
}

/*
 * The lock is taken here and travels with the request, so there is no moment at which a supervisor
 * is on its way and the spool looks abandoned.
 */
int supervisor_start(struct launcher *launcher, const char *spool, const json_t *pouch,
                     struct error *error)
{
    int listener = open_fifo(spool, SPOOL_WAKE, O_RDONLY);
    struct charge charge = {{
        [CHARGE_WAKE] = open(path_in(spool, SPOOL_WAKE).text, O_WRONLY | FIFO_FLAGS),
        [CHARGE_CONTROL] = open_fifo(spool, SPOOL_CONTROL, O_RDWR),
        [CHARGE_FOLDER] = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        [CHARGE_POUCH] = -1,
    }};
    bool ok = listener >= 0;
    for (int i = 0; i < CHARGE_POUCH; i++)
        ok &= charge.fds[i] >= 0;
    if (!ok || flock(charge.fds[CHARGE_FOLDER], LOCK_EX | LOCK_NB) != 0)
        ok = error_errno(error, "cannot set up %s", spool);
    if (ok && pouch) {
        charge.fds[CHARGE_POUCH] = pouch_seal(pouch, spool, error);
        ok = charge.fds[CHARGE_POUCH] >= 0;
    }
    if (!ok || !request_supervisor(launcher, &charge, error))
        file_close(&listener);
    charge_close(&charge);
    return listener;
}

int supervisor_listen(const char *spool)
{
    return open(path_in(spool, SPOOL_WAKE).text, O_RDONLY | FIFO_FLAGS);
}

bool supervisor_is_alive(const char *spool)
{
    int lock = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool alive = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0;
    file_close(&lock);
    return alive;
}

void supervisor_stop(const char *spool)
{
    int control = open(path_in(spool, SPOOL_CONTROL).text, O_WRONLY | FIFO_FLAGS);
    if (control >= 0)
        file_write_all(control, "", 1);
    file_close(&control);
}
