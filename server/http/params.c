#include "server/http/params.h"

#include <inttypes.h>

#include "common/util/text.h"
#include "common/util/units.h"

#define WAIT_LIMIT HOUR

bool params_id(struct http_request *request, int64_t *id)
{
    if (text_to_int(request->path_param, id) && *id >= 0)
        return true;
    http_reply_error(request, 400, "'%.100s' is no id; give a whole number", request->path_param);
    return false;
}

bool params_int(struct http_request *request, const char *name, int64_t min, int64_t max,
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

bool params_wait(struct http_request *request, int64_t *wait)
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

static bool check_body_size(struct http_request *request)
{
    struct error error;
    if (json_check_limits(buffer_text(&request->body), request->body.length, &error))
        return true;
    http_reply_error(request, 413, "%s", error.message);
    return false;
}

static json_t *parse_body(const struct http_request *request, struct error *error)
{
    const char *text = buffer_text(&request->body);
    size_t bom_length = (size_t)(text_skip_bom(text) - text);
    return json_parse(text + bom_length, request->body.length - bom_length, error);
}

json_t *params_body(struct http_request *request)
{
    struct error error;
    if (!check_body_size(request))
        return NULL;
    json_t *json = parse_body(request, &error);
    if (!json)
        http_reply_error(request, 400, "%s; send one JSON object", error.message);
    return json;
}

json_t *params_secret_body(struct http_request *request)
{
    struct error error;
    if (!check_body_size(request))
        return NULL;
    json_t *json = parse_body(request, &error);
    if (json_is_object(json))
        return json;
    json_decref(json);
    http_reply_error(request, 400, "the body is bad JSON; send one JSON object, in UTF-8");
    return NULL;
}
