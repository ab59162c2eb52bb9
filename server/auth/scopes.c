#include "server/auth/scopes.h"

#include <stdlib.h>

#include "common/config/field.h"
#include "common/util/text.h"
#include "server/api/parameters.h"
#include "server/auth/access.h"
#include "server/db/access.h"

struct inquiry {
    struct http_request *request;
    char *source;    /* or NULL, for a run or job */
    unsigned status; /* if the project does not own it */
};

static void on_ownership(json_t *owned, const struct error *error, void *context)
{
    struct inquiry *inquiry = context;
    struct http_request *request = inquiry->request;
    const char *project = request->pass->project;
    if (error)
        http_reply_failure(request, error);
    else if (owned)
        access_proceed(request);
    else if (inquiry->source)
        http_reply_error(request, inquiry->status,
                         "the project '%s' has no source %.64s; PUT it to /api/v1/sources/ first",
                         project, inquiry->source);
    else
        http_reply_error(request, inquiry->status,
                         "the project '%s', which this token is for, has no run or job %s; check "
                         "the id",
                         project, request->argument);
    json_decref(owned);
    free(inquiry->source);
    free(inquiry);
}

static void inquire(struct http_request *request, int64_t id, const char *source, unsigned status)
{
    const struct server *server = request->context;
    struct inquiry *inquiry = mem_alloc(sizeof(*inquiry));
    *inquiry = (struct inquiry){request, mem_strdup(source), status};
    struct query_parameters parameters = {
        .id = id, .key = inquiry->source, .project = request->pass->project};
    store_read_as(server->store, READ_LOOKUP, source ? query_own_source : query_own_work,
                  &parameters, on_ownership, inquiry);
}

static void confine_work(struct http_request *request)
{
    int64_t id;
    if (parameter_id(request, &id))
        inquire(request, id, NULL, 404);
}

/* A digest is no proof of having the bundle: results and artifacts' lists give digests away. */
static void confine_source(struct http_request *request)
{
    inquire(request, 0, request->argument, 404);
}

static void confine_list(struct http_request *request)
{
    const char *own = request->pass->project;
    const char *asked = http_query(request, "project");
    if (asked && !text_equal(asked, own)) {
        http_reply_error(request, 403,
                         "this token is for the project '%s' alone; name that one, or none", own);
        return;
    }
    http_force_query(request, "project", own);
    access_proceed(request);
}

/* These say that a forge sent the run, which decides whose statuses it sets and what it cancels. */
static const char *find_reserved_key(const json_t *body)
{
    static const char *const keys[] = {"origin", "untrusted"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (json_object_get(body, keys[i]))
            return keys[i];
    }
    return NULL;
}

static void confine_job_file(struct http_request *request)
{
    json_t *body = parameter_body(request);
    if (!body)
        return;
    const char *own = request->pass->project;
    const char *reserved = find_reserved_key(body);
    char *project = field_scalar_text(json_object_get(body, "project"));
    char *source = field_scalar_text(json_object_get(body, "source"));
    if (!text_equal(project, own))
        http_reply_error(request, 403,
                         "this token submits to the project '%s' alone; set 'project' to that in "
                         "the job file, or add --project",
                         own);
    else if (reserved)
        http_reply_error(request, 403, "only an admin's token may set '%s'; leave it out",
                         reserved);
    else if (source)
        inquire(request, 0, source, 400);
    else
        access_proceed(request);
    free(source);
    free(project);
    json_decref(body);
}

void scopes_confine(struct http_request *request)
{
    static const struct {
        enum scope scope;
        http_handler *confine;
    } scopes[] = {
        {OWN_WORK, confine_work},         {OWN_LIST, confine_list},    {OWN_SOURCE, confine_source},
        {OWN_JOB_FILE, confine_job_file}, {ALL_OF_IT, access_proceed},
    };
    for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
        if (request->route->access & (int)scopes[i].scope) {
            scopes[i].confine(request);
            return;
        }
    }
    http_reply_error(request, 403, "this route is not for one project's token; use another");
}
