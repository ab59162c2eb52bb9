#include "common/os/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/os/file.h"

/* This is global because a signal handler takes no context. */
static int child_pipe[2] = {-1, -1};

struct signal_name signal_name(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
        [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
        [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };
    struct signal_name name;
    if (number > 0 && number < (int)ARRAY_SIZE(names) && names[number])
        snprintf(name.text, sizeof(name.text), "SIG%s", names[number]);
    else
        snprintf(name.text, sizeof(name.text), "signal %u", (unsigned char)number);
    return name;
}

void signals_reset(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void on_child(int number)
{
    (void)number;
    int saved = errno;
    ssize_t ignored = write(child_pipe[1], "", 1); /* a full pipe is readable already */
    (void)ignored;
    errno = saved;
}

int signals_watch_children(void)
{
    signal(SIGCHLD, SIG_DFL);
    file_close(&child_pipe[0]);
    file_close(&child_pipe[1]);
    if (!file_open_pipe(child_pipe))
        return -1;
    fcntl(child_pipe[0], F_SETFL, O_NONBLOCK);
    fcntl(child_pipe[1], F_SETFL, O_NONBLOCK);
    struct sigaction action = {.sa_handler = on_child, .sa_flags = SA_RESTART};
    sigaction(SIGCHLD, &action, NULL);
    return child_pipe[0];
}

void signals_drain(int fd)
{
    char bytes[256];
    while (read(fd, bytes, sizeof(bytes)) > 0)
        continue;
}
