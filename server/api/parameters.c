#include "server/api/parameters.h"

#include <inttypes.h>

#include "common/util/text.h"
#include "common/util/units.h"

#define WAIT_LIMIT HOUR
#define PAGE_DEFAULT 50
#define PAGE_LIMIT 10000

bool parameter_id(struct http_request *request, int64_t *id)
{
    if (text_to_int(request->argument, id) && *id >= 0)
        return true;
    http_reply_error(request, 400, "'%.100s' is no id; give a whole number", request->argument);
    return false;
}

bool parameter_int(struct http_request *request, const char *name, int64_t min, int64_t max,
                   int64_t *value)
{
    const char *text = http_query(request, name);
    if (!text || (text_to_int(text, value) && *value >= min && *value <= max))
        return true;
    http_reply_error(request, 400,
                     "%s cannot be '%.100s'; give a whole number from %" PRId64 " to %" PRId64,
                     name, text, min, max);
    return false;
}

bool parameter_wait(struct http_request *request, int64_t *wait)
{
    const char *text = http_query(request, "wait");
    struct error error;
    *wait = 0;
    if (text && !units_parse_duration(text, wait, &error)) {
        http_reply_error(request, 400, "wait cannot be '%.100s'; give a number of seconds", text);
        return false;
    }
    *wait = *wait < WAIT_LIMIT ? *wait : WAIT_LIMIT;
    return true;
}

bool parameter_page(struct http_request *request, struct query_parameters *parameters)
{
    parameters->limit = PAGE_DEFAULT;
    return parameter_int(request, "cursor", 0, INT64_MAX, &parameters->cursor) &&
           parameter_int(request, "limit", 1, PAGE_LIMIT, &parameters->limit);
}

bool parameter_body_fits(struct http_request *request)
{
    struct error error;
    if (json_check_bulk(buffer_text(&request->body), request->body.length, &error))
        return true;
    http_reply_error(request, 413, "%s", error.message);
    return false;
}

json_t *parameter_body(struct http_request *request)
{
    struct error error;
    if (!parameter_body_fits(request))
        return NULL;
    const char *text = buffer_text(&request->body);
    size_t mark = (size_t)(text_after_mark(text) - text);
    json_t *json = json_parse(text + mark, request->body.length - mark, &error);
    if (!json)
        http_reply_error(request, 400, "%s; send one JSON object", error.message);
    return json;
}

bool read_failed(struct http_request *request, const json_t *result, const struct error *error,
                 const char *what)
{
    if (error)
        http_reply_failure(request, error);
    else if (!result)
        http_reply_error(request, 404, "there is no %s %s; check the id", what, request->argument);
    return !result;
}
