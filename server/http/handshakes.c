#include "server/http/handshakes.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>

#include "common/util/mem.h"

struct wait {
    struct handshakes *all;
    struct MHD_Connection *connection;
    struct watch *watch;
};

static int64_t id_of(const struct MHD_Connection *connection)
{
    return (int64_t)(intptr_t)connection;
}

static gnutls_session_t session_of(struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    return info ? info->tls_session : NULL;
}

void handshakes_notify(struct handshakes *handshakes, struct MHD_Connection *connection,
                       enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_CLOSED)
        map_remove_id(&handshakes->runnable, id_of(connection));
    else if (session_of(connection))
        map_put_id(&handshakes->runnable, id_of(connection), connection);
}

static void end_wait(void *context)
{
    struct wait *wait = context;
    watch_close(&wait->watch);
    MHD_resume_connection(wait->connection);
    free(wait);
}

static void on_ready(int fd, int events, void *context)
{
    (void)fd;
    (void)events;
    struct wait *wait = context;
    struct handshakes *all = wait->all;
    map_remove_id(&all->waiting, id_of(wait->connection));
    map_put_id(&all->runnable, id_of(wait->connection), wait->connection);
    end_wait(wait);
    timer_start(all->mhd_timer, 0);
}

/* A session has no description until its handshake has ended. */
static bool is_established(gnutls_session_t session)
{
    char *description = gnutls_session_get_desc(session);
    bool established = description != NULL;
    gnutls_free(description);
    return established;
}

static void start_wait(struct handshakes *all, struct MHD_Connection *connection, int events)
{
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct wait *wait = mem_alloc(sizeof(*wait));
    *wait = (struct wait){all, connection, watch_open(all->loop, fd, on_ready, wait)};
    watch_for(wait->watch, events);
    map_put_id(&all->waiting, id_of(connection), wait);
    MHD_suspend_connection(connection);
}

void handshakes_suspend(struct handshakes *handshakes)
{
    struct map_cursor cursor = {0};
    for (struct MHD_Connection *each; (each = map_next(&handshakes->runnable, &cursor));) {
        gnutls_session_t session = session_of(each);
        if (!is_established(session))
            start_wait(handshakes, each,
                       gnutls_record_get_direction(session) ? UV_WRITABLE : UV_READABLE);
    }
    map_free(&handshakes->runnable, NULL);
}

void handshakes_close(struct handshakes *handshakes)
{
    map_free(&handshakes->waiting, end_wait);
    map_free(&handshakes->runnable, NULL);
}
