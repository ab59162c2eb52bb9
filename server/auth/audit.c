#include "server/auth/audit.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"
#include "server/auth/access.h"
#include "server/db/access.h"

#define TEXT_KEPT 512

static void add_entry(struct http_request *request, const char *project, const char *detail)
{
    const struct server *server = request->context;
    struct pass *pass = request->pass;
    if (!pass || pass->audited || pass->role == ROLE_AGENT ||
        text_equal(request->route->method, "GET"))
        return;
    pass->audited = true;

    char path[TEXT_KEPT], kept_project[TEXT_KEPT], kept_detail[TEXT_KEPT];
    text_copy_cut(path, sizeof(path), request->path);
    text_copy_cut(kept_project, sizeof(kept_project), project ? project : pass->project);
    text_copy_cut(kept_detail, sizeof(kept_detail), detail);
    struct http_address address = http_client(request);
    store_add_audit(server->store, &(struct audit_entry){
                                       .at = clock_wall(),
                                       .token = pass->name,
                                       .role = role_name(pass->role),
                                       .browser = pass->browser,
                                       .address = address.text,
                                       .method = request->route->method,
                                       .path = path,
                                       .project = *kept_project ? kept_project : NULL,
                                       .detail = *kept_detail ? kept_detail : NULL,
                                   });
}

void audit_record(struct http_request *request, const char *project, const char *detail_format, ...)
{
    va_list arguments;
    va_start(arguments, detail_format);
    char *detail = mem_vprintf(detail_format, arguments);
    va_end(arguments);
    add_entry(request, project, detail);
    free(detail);
}

void audit_cover(struct http_request *request)
{
    const struct server *server = request->context;
    if (store_has_writes(server->store))
        add_entry(request, http_query(request, "project"), NULL);
}

static void on_entries(json_t *page, const struct error *error, void *request)
{
    if (!read_failed(request, page, error, "entry"))
        http_reply_json(request, 200, page);
}

void audit_list(struct http_request *request)
{
    const struct server *server = request->context;
    struct query_parameters parameters = {.key = http_query(request, "token"),
                                          .project = http_query(request, "project")};
    if (parameter_page(request, &parameters))
        store_read(server->store, query_audit, &parameters, on_entries, request);
}
