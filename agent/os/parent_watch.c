#include "agent/os/parent_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "common/util/error.h"

static void *await_hangup(void *context)
{
    struct pollfd *output = context;
    while (poll(output, 1, -1) < 0 && errno == EINTR)
        continue;
    if (output->revents & (POLLHUP | POLLERR))
        _exit(EXIT_NO_ANSWER);
    return NULL;
}

void parent_watch_start(void)
{
    static struct pollfd output = {.events = POLLHUP}; /* macOS reports POLLHUP only on request */
    pthread_t thread;
    output.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (output.fd >= 0 && pthread_create(&thread, NULL, await_hangup, &output) == 0)
        pthread_detach(thread);
}
