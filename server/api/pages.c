/* Serves /healthz and the dashboard's static files. They contain no data, and need no token. */
#include "common/util/embedded.h"
#include "common/util/text.h"
#include "server/api/routes.h"

extern const struct embedded_file WEB_FILES[];

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (text_ends_with(name, types[i][0]))
            return types[i][1];
    }
    return "application/octet-stream";
}

void pages_show(struct http_request *request)
{
    const char *name = request->path_param ? request->path_param : "index.html";
    const struct embedded_file *file = embedded_find(WEB_FILES, name);
    if (file)
        http_reply_static(request, type_of(name), file->data, file->length);
    else
        http_reply_error(request, 404, "the dashboard has no file %.100s; reload the page", name);
}

void pages_show_health(struct http_request *request)
{
    http_reply_json(request, 200, json_pack("{s:s}", "status", "ok"));
}
