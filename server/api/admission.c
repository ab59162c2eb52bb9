#include "server/api/admission.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"
#include "server/auth/access.h"

/* A request waits this long for a lock, so that another program's short transaction is harmless. */
#define LOCK_WAIT (3 * SECOND)
#define POLL_INTERVAL 20

/* Polls renew leases, and logs and bundles are files, so agents can go on with all three. */
static bool needs_database(const struct http_route *route)
{
    return !text_equal(route->method, "GET") && route->handler != agents_sync &&
           route->handler != attempts_append_log && route->handler != attempts_add_to_bundle;
}

static void admit_by(struct http_request *request, int64_t deadline);

static void on_waited(struct http_request *request, enum http_park_end end, void *context)
{
    int64_t deadline = *(const int64_t *)context;
    free(context);
    if (end == HTTP_PARK_TIMEOUT)
        admit_by(request, deadline);
}

static void admit_by(struct http_request *request, int64_t deadline)
{
    struct server *server = request->context;
    struct error error;
    if (store_check_writable(server->store, &error) &&
        space_check(&server->space, SPACE_COMMIT, 0, &error)) {
        ACCESS_GUARD.dispatch(request);
    } else if (error.code == ERROR_NO_ROOM || clock_steady() >= deadline) {
        http_reply_failure(request, &error);
    } else {
        int64_t *context = mem_alloc(sizeof(*context));
        *context = deadline;
        http_park(request, POLL_INTERVAL, on_waited, context);
    }
}

void admission_dispatch(struct http_request *request)
{
    if (needs_database(request->route))
        admit_by(request, clock_steady() + LOCK_WAIT);
    else
        ACCESS_GUARD.dispatch(request);
}
