#include "server/http/connections.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/os/clock.h"
#include "common/util/units.h"

#define DESCRIPTORS_KEPT_FOR_FILES 512
/* Extra sockets, for connections that are being refused, or are shut down but not yet closed. */
#define SPARE_SOCKETS 64
/* Receiving this much of a body resets the deadline. */
#define BODY_STEP ((size_t)16 * 1024)

struct connection {
    struct connections *all;
    int fd;
    struct heap_node deadline;
    size_t received; /* bytes of body since the deadline was set */
    bool over_limit;
    bool shut_down;
};

static struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* libmicrohttpd sees the socket shut down, and cleans up as if the client had disconnected. */
static void close_longest_idle(struct connections *all)
{
    struct connection *connection =
        CONTAINER_OF(heap_first(&all->deadlines), struct connection, deadline);
    heap_remove(&all->deadlines, &connection->deadline);
    shutdown(connection->fd, SHUT_RDWR);
    connection->shut_down = true;
    all->count--;
}

static void on_timer(void *context)
{
    struct connections *all = context;
    int64_t now = clock_monotonic();
    const struct heap_node *first;
    while ((first = heap_first(&all->deadlines)) && first->key <= now)
        close_longest_idle(all);
    /* A deadline that is set later cannot be earlier than this timer. */
    timer_start(all->timer, first ? first->key - now : all->idle_timeout);
}

static void reset_deadline(struct connection *connection)
{
    struct connections *all = connection->all;
    if (connection->shut_down)
        return;
    heap_remove(&all->deadlines, &connection->deadline);
    connection->deadline.key = clock_monotonic() + all->idle_timeout;
    connection->deadline.tie = all->sequence++;
    connection->received = 0;
    heap_insert(&all->deadlines, &connection->deadline);
}

void connections_notify(struct connections *all, struct MHD_Connection *handle, void **state,
                        enum MHD_ConnectionNotificationCode code)
{
    struct connection *connection = *state;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        heap_remove(&all->deadlines, &connection->deadline);
        all->count -= !connection->shut_down;
        free(connection);
        return;
    }
    if (all->count >= all->limit && heap_first(&all->deadlines))
        close_longest_idle(all);
    *state = connection = mem_alloc(sizeof(*connection));
    connection->all = all;
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->over_limit = ++all->count > all->limit;
    reset_deadline(connection);
}

bool connections_on_headers(struct MHD_Connection *handle)
{
    struct connection *connection = connection_of(handle);
    reset_deadline(connection);
    return !connection->over_limit;
}

void connections_on_body(struct MHD_Connection *handle, size_t length)
{
    struct connection *connection = connection_of(handle);
    connection->received += length;
    if (connection->received >= BODY_STEP)
        reset_deadline(connection);
}

void connections_on_request_complete(struct MHD_Connection *handle)
{
    struct connection *connection = connection_of(handle);
    heap_remove(&connection->all->deadlines, &connection->deadline);
}

void connections_on_reply_sent(struct MHD_Connection *handle)
{
    reset_deadline(connection_of(handle));
}

/*
 * Every agent keeps one or two connections open, so raise the limit as far as the system allows.
 * Returns the number of descriptors that connections may use.
 */
static int64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {.rlim_cur = 1024, .rlim_max = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max < MIB ? limit.rlim_max : MIB;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        getrlimit(RLIMIT_NOFILE, &limit);
    int64_t count = (int64_t)limit.rlim_cur;
    int64_t kept = DESCRIPTORS_KEPT_FOR_FILES + SPARE_SOCKETS;
    return count > 2 * kept ? count - kept : count / 2;
}

unsigned connections_open(struct connections *connections, uv_loop_t *loop,
                          const struct http_limits *limits)
{
    int64_t descriptors = raise_descriptor_limit();
    *connections = (struct connections){
        .limit = limits->connections < descriptors ? limits->connections : descriptors,
        .idle_timeout = limits->idle_timeout,
        .timer = timer_open(loop, on_timer, connections),
    };
    on_timer(connections);
    return (unsigned)connections->limit + SPARE_SOCKETS;
}

void connections_close(struct connections *connections)
{
    timer_close(&connections->timer);
    heap_free(&connections->deadlines);
}
