#include "agent/exec/launch_request.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/os/file.h"

union attachment {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct charge))];
};

bool charge_send(int socket, const struct charge *charge)
{
    size_t size = (charge->fds[CHARGE_POUCH] < 0 ? CHARGE_POUCH : CHARGE_PARTS) * sizeof(int);
    union attachment attachment = {.space = {0}};
    struct iovec byte = {"", 1};
    struct msghdr message = {
        .msg_iov = &byte,
        .msg_iovlen = 1,
        .msg_control = &attachment,
        .msg_controllen = CMSG_SPACE(size),
    };
    attachment.header.cmsg_level = SOL_SOCKET;
    attachment.header.cmsg_type = SCM_RIGHTS;
    attachment.header.cmsg_len = CMSG_LEN(size);
    memcpy(CMSG_DATA(&attachment.header), charge->fds, size);
    return sendmsg(socket, &message, 0) == 1;
}

bool charge_receive(int socket, struct charge *charge)
{
    union attachment attachment = {.space = {0}};
    char byte;
    struct iovec content = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &content,
        .msg_iovlen = 1,
        .msg_control = &attachment,
        .msg_controllen = sizeof(attachment),
    };
    if (recvmsg(socket, &message, 0) != 1 ||
        attachment.header.cmsg_len < CMSG_LEN(CHARGE_POUCH * sizeof(int)) ||
        attachment.header.cmsg_len > CMSG_LEN(sizeof(*charge)))
        return false;
    size_t size = attachment.header.cmsg_len - CMSG_LEN(0);
    charge->fds[CHARGE_POUCH] = -1;
    memcpy(charge->fds, CMSG_DATA(&attachment.header), size);
    for (size_t i = 0; i < size / sizeof(int); i++)
        fcntl(charge->fds[i], F_SETFD, FD_CLOEXEC);
    return true;
}

void charge_close(struct charge *charge)
{
    for (int i = 0; i < CHARGE_PARTS; i++)
        file_close(&charge->fds[i]);
}
