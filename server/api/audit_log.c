/* GET /audit: a page of the audit log. */
#include "server/api/routes.h"
#include "server/db/tables/auth.h"

void audit_log_list(struct http_request *request)
{
    struct query_parameters parameters = {.key = http_query(request, "token"),
                                          .project = http_query(request, "project")};
    if (api_parse_page(request, &parameters))
        api_reply_with_query(request, query_audit, &parameters, "entry");
}
