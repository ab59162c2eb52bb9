#include "server/notify/previous_status.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/os/log.h"
#include "common/util/text.h"
#include "server/db/tables/triggers.h"
#include "server/notify/commit_status.h"
#include "server/projects/project_settings.h"

#define LOOKUP_KEY "cancelled_run"

/* A lookup outlives its message if the project is removed meanwhile. */
struct lookup {
    const char *server_url;
    char *project;
    json_t *status;
};

void previous_status_request(json_t *status, const struct run *run)
{
    json_object_set_new(status, LOOKUP_KEY,
                        json_pack("{s:I,s:b}", "id", (json_int_t)run->id, "scheduled",
                                  text_equal(run->spec.origin, ORIGIN_SCHEDULE)));
}

static void copy_status_of_run(const struct lookup *lookup, const json_t *run)
{
    json_t *status = lookup->status;
    int64_t id = json_get_int(run, "id");
    const char *verdict = json_get_text(run, "verdict");
    json_object_del(status, "verdict");
    json_set_text(status, "verdict", verdict);
    json_object_set_new(status, "description",
                        json_sprintf("Run %" PRId64 ": %s. Run %" PRId64 " was cancelled", id,
                                     verdict ? verdict : "under way",
                                     json_get_int(json_object_get(status, LOOKUP_KEY), "id")));
    char *link = commit_status_run_url(lookup->server_url, id);
    json_set_text(status, "link", link);
    free(link);
}

static void on_found(json_t *run, const struct error *error, void *context)
{
    struct lookup *lookup = context;
    if (error)
        log_warning("cannot look up a commit status of the project %s: %s", lookup->project,
                    error->message);
    if (run)
        copy_status_of_run(lookup, run);
    json_object_del(lookup->status, LOOKUP_KEY);
    json_decref(lookup->status);
    json_decref(run);
    free(lookup->project);
    free(lookup);
}

bool previous_status_resolve(struct store *store, const char *server_url, const char *project,
                             json_t *status)
{
    json_t *request = json_object_get(status, LOOKUP_KEY);
    if (!request || json_get_bool(request, "asked"))
        return !request;
    json_set_bool(request, "asked", true);
    struct lookup *lookup = mem_alloc(sizeof(*lookup));
    *lookup = (struct lookup){server_url, mem_strdup(project), json_incref(status)};
    store_read_as(store, READ_AFTER_COMMIT, query_previous_run,
                  &(struct query_parameters){
                      .project = lookup->project,
                      .commit = json_get_text(status, "commit"),
                      .key = json_get_bool(request, "scheduled") ? ORIGIN_SCHEDULE : ORIGIN_PUSH},
                  on_found, lookup);
    return false;
}
