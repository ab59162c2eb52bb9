/* What a handler can read of a request, and where its body is kept. */
#include <fcntl.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/http/exchange.h"

#define MEMORY_BEFORE_DISK (256 * KIB)
/* It holds a descriptor and room on the disk too, so it counts for more than its memory. */
#define BODY_ON_DISK_COST MIB

static const char *lookup(const struct http_request *request, enum MHD_ValueKind kind,
                          const char *name)
{
    return MHD_lookup_connection_value(((const struct exchange *)request)->connection, kind, name);
}

const char *http_header(const struct http_request *request, const char *name)
{
    return lookup(request, MHD_HEADER_KIND, name);
}

const char *http_query(const struct http_request *request, const char *name)
{
    const struct exchange *exchange = (const struct exchange *)request;
    return text_equal(name, exchange->forced_name) ? exchange->forced_value
                                                   : lookup(request, MHD_GET_ARGUMENT_KIND, name);
}

void http_force_query(struct http_request *request, const char *name, const char *value)
{
    struct exchange *exchange = (struct exchange *)request;
    exchange->forced_name = name;
    exchange->forced_value = value;
}

bool http_is_secure(const struct http_request *request)
{
    return ((const struct exchange *)request)->http->settings.tls != NULL;
}

struct http_address http_client(const struct http_request *request)
{
    struct MHD_Connection *connection = ((const struct exchange *)request)->connection;
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size =
        peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    struct http_address address = {""};
    getnameinfo(peer, size, address.text, sizeof(address.text), NULL, 0, NI_NUMERICHOST);
    return address;
}

const char *http_cookie(const struct http_request *request, const char *name)
{
    return lookup(request, MHD_COOKIE_KIND, name);
}

bool http_body_to_disk(struct http_request *request, struct error *error)
{
    if (!request->body_path) {
        const char *folder = ((struct exchange *)request)->http->settings.upload_folder;
        request->body_path = path_join(folder, "XXXXXX");
        request->body_fd = mkostemp(request->body_path, O_CLOEXEC);
    }
    bool ok = request->body_fd >= 0 &&
              file_write_all(request->body_fd, request->body.data, request->body.length);
    buffer_truncate(&request->body, 0);
    return ok || error_errno(error, "the server cannot store an upload");
}

FILE *http_body_open(const struct http_request *request)
{
    if (!request->body_path)
        return request->body.length ? fmemopen(request->body.data, request->body.length, "r")
                                    : NULL;
    return fopen(request->body_path, "re");
}

bool exchange_hold(struct exchange *exchange, enum resource resource, int64_t amount)
{
    struct http_request *request = &exchange->request;
    struct refusal refusal = shares_hold(&exchange->http->shares, &exchange->holding,
                                         request->account, resource, amount);
    if (refusal.status)
        http_reply_later(request, refusal.status, SHARES_RETRY, refusal.message);
    return !refusal.status;
}

static bool goes_to_disk(const struct exchange *exchange, int64_t length)
{
    return exchange->request.route->body_on_disk && length > MEMORY_BEFORE_DISK;
}

void exchange_check_length(struct exchange *exchange, int64_t length)
{
    int64_t limit = exchange->request.route->body_limit;
    int64_t cost = goes_to_disk(exchange, length) ? BODY_ON_DISK_COST : length;
    /* Some clients send "{}" with every POST. */
    if (length > (limit ? limit : KIB))
        http_reply_error(&exchange->request, MHD_HTTP_CONTENT_TOO_LARGE,
                         "the body is larger than the %s that this route takes; send less",
                         units_size(limit).text);
    else if (cost > exchange->holding.amounts[RESOURCE_MEMORY])
        exchange_hold(exchange, RESOURCE_MEMORY, cost);
}

void exchange_add_body(struct exchange *exchange, const char *bytes, size_t length)
{
    struct http_request *request = &exchange->request;
    struct error error;
    exchange_check_length(exchange, exchange->body_length);
    if (exchange->response) {
        buffer_free(&request->body);
        return;
    }
    buffer_append(&request->body, bytes, length);
    if (goes_to_disk(exchange, exchange->body_length) && !http_body_to_disk(request, &error))
        http_reply_failure(request, &error);
}
