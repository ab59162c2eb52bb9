/* Answers, and requests that are parked until there is one. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/http/exchange.h"

#define STREAM_BLOCK ((size_t)64 * 1024)

/* Logs and test names are users' text: no browser may take any answer for a page of theirs. */
static const char *const SAFETY_HEADERS[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "
                                "img-src 'self'; connect-src 'self'; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
};

void http_add_header(struct http_request *request, const char *name, const char *format, ...)
{
    struct exchange *exchange = (struct exchange *)request;
    va_list arguments;
    va_start(arguments, format);
    strings_add(&exchange->headers, name);
    strings_take(&exchange->headers, mem_vprintf(format, arguments));
    va_end(arguments);
}

static void count_reply(const struct exchange *exchange)
{
    struct http *http = exchange->http;
    if (exchange->client_left)
        return;
    http->traffic.replies[exchange->status]++;
    if (exchange->handled)
        histogram_add(&http->traffic.durations[exchange->request.route - http->settings.routes],
                      &HISTOGRAM_BRIEF, (double)(uv_hrtime() - exchange->working_since) / 1e9);
}

const struct http_traffic *http_traffic(const struct http_request *request)
{
    return &((const struct exchange *)request)->http->traffic;
}

static void reply(struct http_request *request, unsigned status, const char *type,
                  struct MHD_Response *response)
{
    struct exchange *exchange = (struct exchange *)request;
    assert(!exchange->response);
    http_unpark(request);
    exchange_hold(exchange, RESOURCE_READS, 0);
    exchange->response = mem_check(response);
    exchange->status = status;
    count_reply(exchange);

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < ARRAY_SIZE(SAFETY_HEADERS); i++)
        MHD_add_response_header(response, SAFETY_HEADERS[i][0], SAFETY_HEADERS[i][1]);
    for (size_t i = 0; i < exchange->headers.count; i += 2)
        MHD_add_response_header(response, exchange->headers.items[i],
                                exchange->headers.items[i + 1]);
    bool passes = status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE;
    if (passes && !MHD_get_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER))
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    exchange_resume(exchange);
}

/* Takes bytes over. */
static void reply_from_memory(struct http_request *request, unsigned status, const char *type,
                              char *bytes, size_t length)
{
    /* Only a read can be refused this late, since it has changed nothing. */
    bool is_read =
        status == MHD_HTTP_OK && request->route && text_equal(request->route->method, "GET");
    if (is_read && !exchange_hold((struct exchange *)request, RESOURCE_MEMORY, (int64_t)length))
        free(bytes);
    else
        reply(request, status, type,
              MHD_create_response_from_buffer(length, bytes, MHD_RESPMEM_MUST_FREE));
}

void http_reply_json(struct http_request *request, unsigned status, json_t *json)
{
    char *text = json_to_text(json);
    size_t length = strlen(text);
    json_decref(json);
    text[length] = '\n'; /* over the NUL, which is not sent */
    reply_from_memory(request, status, "application/json", text, length + 1);
}

void http_reply_text(struct http_request *request, const char *type, struct buffer *text)
{
    size_t length = text->length;
    reply_from_memory(request, MHD_HTTP_OK, type, buffer_take(text), length);
}

void http_reply_error(struct http_request *request, unsigned status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = mem_vprintf(format, arguments);
    va_end(arguments);
    json_t *json = json_object();
    json_set_text(json, "error", message);
    free(message);
    http_reply_json(request, status, json);
}

void http_reply_later(struct http_request *request, unsigned status, int64_t wait,
                      const char *message)
{
    http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "%" PRId64, (wait + SECOND - 1) / SECOND);
    http_reply_error(request, status, "%s", message);
}

void http_reply_failure(struct http_request *request, const struct error *error)
{
    if (error->code == ERROR_UNREACHABLE) {
        http_reply_later(request, MHD_HTTP_SERVICE_UNAVAILABLE, SHARES_RETRY, error->message);
        return;
    }
    unsigned status = error->code == ERROR_INVALID    ? MHD_HTTP_BAD_REQUEST
                      : error->code == ERROR_REFUSED  ? MHD_HTTP_FORBIDDEN
                      : error->code == ERROR_CONFLICT ? MHD_HTTP_CONFLICT
                      : error->code == ERROR_NO_ROOM  ? MHD_HTTP_INSUFFICIENT_STORAGE
                                                      : MHD_HTTP_INTERNAL_SERVER_ERROR;
    /* A disk can fill between a check of its room and the write, whose error has no remedy. */
    bool lacks_remedy = error->code == ERROR_NO_ROOM && !strstr(error->message, "; ");
    http_reply_error(request, status, "%s%s", error->message,
                     lacks_remedy ? "; make room on the server's disk" : "");
}

void http_reply_static(struct http_request *request, const char *type, const char *bytes,
                       size_t length)
{
    reply(request, MHD_HTTP_OK, type,
          MHD_create_response_from_buffer(length, (void *)bytes, MHD_RESPMEM_PERSISTENT));
}

void http_reply_file(struct http_request *request, int fd, int64_t length)
{
    reply(request, MHD_HTTP_OK, "application/octet-stream",
          MHD_create_response_from_fd64((uint64_t)length, fd));
}

static ssize_t read_stream(void *context, uint64_t position, char *bytes, size_t capacity)
{
    const struct http_stream *stream = context;
    int64_t left = stream->length - (int64_t)position;
    if (left <= 0)
        return MHD_CONTENT_READER_END_OF_STREAM;
    int64_t count = stream->read(stream->context, (int64_t)position, bytes,
                                 left < (int64_t)capacity ? (size_t)left : capacity);
    return count > 0 ? count : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void close_stream(void *context)
{
    struct http_stream *stream = context;
    stream->close(stream->context);
    free(stream);
}

void http_reply_stream(struct http_request *request, unsigned status,
                       const struct http_stream *stream)
{
    struct http_stream *copy = mem_alloc(sizeof(*copy));
    *copy = *stream;
    reply(request, status, stream->type,
          MHD_create_response_from_callback((uint64_t)stream->length, STREAM_BLOCK, read_stream,
                                            copy, close_stream));
}

/* ---- Parking ---- */

void http_unpark(struct http_request *request)
{
    struct exchange *exchange = (struct exchange *)request;
    map_remove_id(&exchange->http->parked, (int64_t)(intptr_t)exchange);
    timer_close(&exchange->park_timer);
    watch_close(&exchange->park_watch);
    if (exchange->park_callback)
        exchange->working_since = uv_hrtime();
    exchange->park_callback = NULL;
    exchange_hold(exchange, RESOURCE_WAITS, 0);
}

static void end_park(struct exchange *exchange, enum http_park_end end)
{
    http_park_callback *callback = exchange->park_callback;
    http_unpark(&exchange->request);
    if (callback)
        callback(&exchange->request, end, exchange->park_context);
}

void exchange_abandon(struct exchange *exchange)
{
    end_park(exchange, HTTP_PARK_GONE);
    http_add_header(&exchange->request, MHD_HTTP_HEADER_CONNECTION, "close");
    http_reply_error(&exchange->request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the server is stopping; try again in a moment");
}

static void on_park_timeout(void *context)
{
    end_park(context, HTTP_PARK_TIMEOUT);
}

static void on_disconnect(int fd, int events, void *context)
{
    (void)fd;
    (void)events;
    struct exchange *exchange = context;
    exchange->client_left = true;
    exchange_abandon(exchange);
}

static bool refuse_if_objected_to(struct exchange *exchange)
{
    const char *objection = exchange->http->settings.guard->find_objection(&exchange->request);
    if (!objection)
        return false;
    end_park(exchange, HTTP_PARK_GONE);
    http_reply_error(&exchange->request, MHD_HTTP_UNAUTHORIZED, "%s", objection);
    return true;
}

void http_review_parked(const struct http_request *request)
{
    const struct map *parked = &((const struct exchange *)request)->http->parked;
    struct vec all = {0};
    struct map_cursor cursor = {0};
    for (struct exchange *exchange; (exchange = map_next(parked, &cursor));)
        vec_push(&all, exchange);
    /* Refusing one may resume others. None is freed until the daemon next turns to it. */
    for (struct exchange *exchange; (exchange = vec_pop(&all));) {
        if (exchange->park_callback)
            refuse_if_objected_to(exchange);
    }
    vec_free(&all);
}

void http_park(struct http_request *request, int64_t timeout, http_park_callback *callback,
               void *context)
{
    struct exchange *exchange = (struct exchange *)request;
    struct http *http = exchange->http;
    exchange->park_callback = callback;
    exchange->park_context = context;
    if (http->draining) {
        exchange_abandon(exchange);
        return;
    }
    if (refuse_if_objected_to(exchange))
        return;
    exchange_hold(exchange, RESOURCE_READS, 0);
    if (!exchange_hold(exchange, RESOURCE_WAITS, 1)) {
        callback(request, HTTP_PARK_GONE, context);
        return;
    }
    map_put_id(&http->parked, (int64_t)(intptr_t)exchange, exchange);
    exchange->park_timer = timer_open(http->loop, on_park_timeout, exchange);
    timer_start(exchange->park_timer,
                timeout < request->longest_park ? timeout : request->longest_park);

    /* The daemon does not look at a suspended connection, so it would miss the client leaving. */
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    exchange->park_watch = watch_open(http->loop, info->connect_fd, on_disconnect, exchange);
    watch_for(exchange->park_watch, UV_DISCONNECT);
}
