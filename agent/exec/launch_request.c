#include "agent/exec/launch_request.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/os/file.h"

union control_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct launch_request))];
};

bool launch_request_send(int socket, const struct launch_request *request)
{
    size_t size =
        (request->fds[LAUNCH_SECRETS] < 0 ? LAUNCH_SECRETS : LAUNCH_FD_COUNT) * sizeof(int);
    union control_message control = {.space = {0}};
    struct iovec byte = {"", 1};
    struct msghdr message = {
        .msg_iov = &byte,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_SPACE(size),
    };
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(size);
    memcpy(CMSG_DATA(&control.header), request->fds, size);
    return sendmsg(socket, &message, 0) == 1;
}

bool launch_request_receive(int socket, struct launch_request *request)
{
    union control_message control = {.space = {0}};
    char byte;
    struct iovec content = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &content,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    if (recvmsg(socket, &message, 0) != 1 ||
        control.header.cmsg_len < CMSG_LEN(LAUNCH_SECRETS * sizeof(int)) ||
        control.header.cmsg_len > CMSG_LEN(sizeof(*request)))
        return false;
    size_t size = control.header.cmsg_len - CMSG_LEN(0);
    request->fds[LAUNCH_SECRETS] = -1;
    memcpy(request->fds, CMSG_DATA(&control.header), size);
    for (size_t i = 0; i < size / sizeof(int); i++)
        fcntl(request->fds[i], F_SETFD, FD_CLOEXEC);
    return true;
}

void launch_request_close(struct launch_request *request)
{
    for (int i = 0; i < LAUNCH_FD_COUNT; i++)
        file_close(&request->fds[i]);
}
