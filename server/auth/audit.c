#include "server/auth/audit.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "server/auth/auth.h"
#include "server/db/tables/auth.h"

#define TEXT_LIMIT 512

static void add_entry(struct store *store, struct http_request *request, const char *project,
                      const char *detail)
{
    struct identity *identity = request->identity;
    if (!identity || identity->audited || identity->role == ROLE_AGENT ||
        text_equal(request->route->method, "GET"))
        return;
    identity->audited = true;

    char path[TEXT_LIMIT], kept_project[TEXT_LIMIT], kept_detail[TEXT_LIMIT];
    text_copy_truncated(path, sizeof(path), request->path);
    text_copy_truncated(kept_project, sizeof(kept_project), project ? project : identity->project);
    text_copy_truncated(kept_detail, sizeof(kept_detail), detail);
    struct http_address address = http_peer_address(request);
    store_add_audit(store, &(struct audit_entry){
                               .at = clock_wall(),
                               .token = identity->name,
                               .role = role_name(identity->role),
                               .browser = identity->is_derived,
                               .address = address.text,
                               .method = request->route->method,
                               .path = path,
                               .project = *kept_project ? kept_project : NULL,
                               .detail = *kept_detail ? kept_detail : NULL,
                           });
}

void audit_record(struct store *store, struct http_request *request, const char *project,
                  const char *detail_format, ...)
{
    va_list arguments;
    va_start(arguments, detail_format);
    char *detail = mem_vprintf(detail_format, arguments);
    va_end(arguments);
    add_entry(store, request, project, detail);
    free(detail);
}

void audit_record_default(struct store *store, struct http_request *request)
{
    if (store_has_writes(store))
        add_entry(store, request, http_query(request, "project"), NULL);
}
