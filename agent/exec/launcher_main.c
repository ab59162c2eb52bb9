/*
 * ci-launcher forks a supervisor for each request from the agent. It is a separate, single-threaded
 * program without the network libraries, so forking it is safe and cheap.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/exec/launch_request.h"
#include "agent/exec/launcher.h"
#include "agent/os/helper_programs.h"
#include "agent/os/job_user.h"
#include "common/os/file.h"
#include "common/util/digest.h"
#include "common/util/text.h"

/* libcurl opens its sockets without close-on-exec, and a job must not inherit the agent's. */
static void close_inherited(void)
{
    struct strings names = {0};
    struct error unlisted;
    if (!file_list("/dev/fd", &names, &unlisted)) {
        for (int fd = LAUNCHER_SOCKET + 1; fd < FD_SETSIZE; fd++)
            close(fd);
    }
    for (size_t i = 0; i < names.count; i++) {
        int64_t fd;
        if (text_to_int(names.items[i], &fd) && fd > LAUNCHER_SOCKET)
            close((int)fd);
    }
    strings_free(&names);
}

static int run_as(const char *ids, char **argv)
{
    struct job_user *user = job_user_from_text(ids);
    errno = EINVAL;
    if (user && job_user_become(user) && chdir("/") == 0)
        execv(argv[0], argv);
    fprintf(stderr, "cannot run %s as the job user: %s\n", argv[0], strerror(errno));
    free(user);
    return EXIT_NO_ANSWER;
}

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], LAUNCHER_CHECK_FLAG)) {
        puts(LAUNCHER_CHECK_ANSWER);
        return EXIT_PASSED;
    }
    if (argc > 3 && text_equal(argv[1], LAUNCHER_USER_FLAG))
        return run_as(argv[2], argv + 3);
    int type;
    if (getsockopt(LAUNCHER_SOCKET, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) != 0) {
        fputs("ci-launcher: this helper is run by ci-agent\n", stderr);
        return EXIT_BAD_INPUT;
    }
    close_inherited();
    digest_init();
    signal(SIGPIPE, SIG_IGN);
    return launcher_serve(LAUNCHER_SOCKET) ? EXIT_PASSED : EXIT_NO_ANSWER;
}
