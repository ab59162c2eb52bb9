#include "server/http/connections.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/os/clock.h"
#include "common/util/units.h"

#define DESCRIPTORS_KEPT_FOR_FILES 512
/* Over the limit: for those that are being told so, and those that are ended but not yet closed. */
#define SPARE_SOCKETS 64
/* So much of a body earns a new deadline. */
#define BODY_STEP ((size_t)16 * 1024)

struct connection {
    struct connections *all;
    int fd;
    struct heap_node deadline;
    size_t received; /* since the deadline was set */
    bool surplus;
    bool ended;
};

static struct connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* The daemon finds the socket shut, and cleans up as it would after a client that left. */
static void end_longest_awaited(struct connections *all)
{
    struct connection *connection =
        CONTAINER_OF(heap_first(&all->awaited), struct connection, deadline);
    heap_remove(&all->awaited, &connection->deadline);
    shutdown(connection->fd, SHUT_RDWR);
    connection->ended = true;
    all->count--;
}

static void on_timer(void *context)
{
    struct connections *all = context;
    int64_t now = clock_steady();
    const struct heap_node *first;
    while ((first = heap_first(&all->awaited)) && first->key <= now)
        end_longest_awaited(all);
    /* A deadline that is set from now on falls no sooner. */
    timer_start(all->timer, first ? first->key - now : all->patience);
}

static void await(struct connection *connection)
{
    struct connections *all = connection->all;
    if (connection->ended)
        return;
    heap_remove(&all->awaited, &connection->deadline);
    connection->deadline.key = clock_steady() + all->patience;
    connection->deadline.tie = all->turns++;
    connection->received = 0;
    heap_insert(&all->awaited, &connection->deadline);
}

void connections_notify(struct connections *all, struct MHD_Connection *handle, void **state,
                        enum MHD_ConnectionNotificationCode code)
{
    struct connection *connection = *state;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        heap_remove(&all->awaited, &connection->deadline);
        all->count -= !connection->ended;
        free(connection);
        return;
    }
    if (all->count >= all->limit && heap_first(&all->awaited))
        end_longest_awaited(all);
    *state = connection = mem_alloc(sizeof(*connection));
    connection->all = all;
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->surplus = ++all->count > all->limit;
    await(connection);
}

bool connections_note_headers(struct MHD_Connection *handle)
{
    struct connection *connection = connection_of(handle);
    await(connection);
    return !connection->surplus;
}

void connections_note_body(struct MHD_Connection *handle, size_t length)
{
    struct connection *connection = connection_of(handle);
    connection->received += length;
    if (connection->received >= BODY_STEP)
        await(connection);
}

void connections_note_request(struct MHD_Connection *handle)
{
    struct connection *connection = connection_of(handle);
    heap_remove(&connection->all->awaited, &connection->deadline);
}

void connections_note_end(struct MHD_Connection *handle)
{
    await(connection_of(handle));
}

/* Every agent holds a connection or two, so take all the descriptors that the system allows. */
static int64_t claim_descriptors(void)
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
    int64_t descriptors = claim_descriptors();
    *connections = (struct connections){
        .limit = limits->connections < descriptors ? limits->connections : descriptors,
        .patience = limits->idle_timeout,
        .timer = timer_open(loop, on_timer, connections),
    };
    on_timer(connections);
    return (unsigned)connections->limit + SPARE_SOCKETS;
}

void connections_close(struct connections *connections)
{
    timer_close(&connections->timer);
    heap_free(&connections->awaited);
}
