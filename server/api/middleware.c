#include "server/api/middleware.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/uploads.h"
#include "server/auth/scopes.h"

/* A request waits this long for a lock, so that another program's short transaction is harmless. */
#define LOCK_WAIT (3 * SECOND)
#define POLL_INTERVAL 20

static void authenticate(struct http_request *request)
{
    auth_check_request(api_of(request)->auth, request);
}

static const char *recheck_token(const struct http_request *request)
{
    return auth_recheck(api_of(request)->auth, request);
}

static void call_handler(struct http_request *request)
{
    struct service *service = service_of(request);
    const char *refusal = recheck_token(request);
    if (refusal) {
        http_reply_error(request, 401, "%s", refusal);
        return;
    }
    service->current_request = request;
    request->route->handler(request);
    service->current_request = NULL;
}

static void await_writable(struct http_request *request, int64_t deadline);

static void on_waited(struct http_request *request, enum long_poll_end end, void *context)
{
    int64_t deadline = *(const int64_t *)context;
    free(context);
    if (end == LONG_POLL_TIMEOUT)
        await_writable(request, deadline);
}

static void await_writable(struct http_request *request, int64_t deadline)
{
    struct service *service = service_of(request);
    struct error error;
    if (store_check_writable(service->store, &error) &&
        space_guard_check(&service->space, SPACE_COMMIT, 0, &error)) {
        scopes_check(service->store, request, call_handler);
    } else if (error.code == ERROR_NO_SPACE || clock_monotonic() >= deadline) {
        http_reply_from_error(request, &error);
    } else {
        int64_t *context = mem_alloc(sizeof(*context));
        *context = deadline;
        http_long_poll_start(request, POLL_INTERVAL, on_waited, context);
    }
}

static void dispatch(struct http_request *request)
{
    if (text_equal(request->route->method, "GET") || request->route->works_without_db)
        scopes_check(service_of(request)->store, request, call_handler);
    else
        await_writable(request, clock_monotonic() + LOCK_WAIT);
}

const struct http_middleware API_MIDDLEWARE = {
    .authenticate = authenticate,
    .check_body_space = uploads_check_body_space,
    .dispatch = dispatch,
    .check_long_poll = recheck_token,
    .free_identity = auth_free_identity,
};
