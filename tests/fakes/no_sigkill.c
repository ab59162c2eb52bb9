/* When preloaded, this makes SIGKILL do nothing, as for a process that is stuck in a driver. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int kill(pid_t pid, int sig)
{
    return (int)syscall(SYS_kill, pid, sig == SIGKILL ? 0 : sig);
}
