/*
 * Bodies on disk. Writing back or freeing hundreds of megabytes at once delays every other sync on
 * that disk, including the database's, so both are done a few megabytes at a time.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/units.h"
#include "server/http/exchange.h"

#define BYTES_AT_ONCE (2 * MIB)

static void sync_body(void *context)
{
    /* A failure here must not be lost: the kernel reports it only once. */
    struct exchange *exchange = context;
    if (fdatasync(exchange->request.body_fd) != 0)
        exchange->sync_errno = errno;
}

static void on_body_synced(void *context)
{
    struct exchange *exchange = context;
    struct error error;
    if (exchange->sync_errno) {
        errno = exchange->sync_errno;
        error_errno(&error, "the server cannot store an upload");
        http_reply_failure(&exchange->request, &error);
    }
    exchange_resume(exchange);
}

void exchange_pace_body(struct exchange *exchange)
{
    if (exchange->response || !exchange->request.body_path || exchange->http->draining ||
        exchange->body_length - exchange->synced_length < BYTES_AT_ONCE)
        return;
    exchange->synced_length = exchange->body_length;
    exchange_suspend(exchange);
    loop_run_task(exchange->http->loop, sync_body, on_body_synced, exchange);
}

static void truncate_gradually(int fd)
{
    for (int64_t size = lseek(fd, 0, SEEK_END); size > 0;) {
        size = size > BYTES_AT_ONCE ? size - BYTES_AT_ONCE : 0;
        if (ftruncate(fd, size) != 0)
            return; /* closing the file frees the rest */
    }
}

void http_body_discard(const struct http_request *request)
{
    if (request->body_fd >= 0)
        truncate_gradually(request->body_fd);
}

static void close_body(void *context)
{
    int fd = *(const int *)context;
    struct stat status;
    if (fstat(fd, &status) == 0 && !status.st_nlink) /* a handler may have renamed it to keep it */
        truncate_gradually(fd);
    close(fd);
}

void exchange_remove_body_file(struct exchange *exchange)
{
    const struct http_request *request = &exchange->request;
    if (request->body_fd < 0)
        return;
    if (request->body_path)
        unlink(request->body_path);
    int *fd = mem_alloc(sizeof(*fd));
    *fd = request->body_fd;
    loop_run_task(exchange->http->loop, close_body, free, fd);
}
