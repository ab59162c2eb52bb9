#include "server/notify/previous_status.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/os/log.h"
#include "common/util/text.h"
#include "server/db/tables/triggers.h"
#include "server/triggers/trigger.h"

#define QUESTION "cancelled_run"

/* It outlives its letter if the project is removed meanwhile. */
struct lookup {
    const struct automation *automation;
    char *project;
    json_t *status;
};

void precedent_ask(json_t *status, const struct run *run)
{
    json_object_set_new(status, QUESTION,
                        json_pack("{s:I,s:b}", "id", (json_int_t)run->id, "scheduled",
                                  text_equal(run->spec.origin, ORIGIN_SCHEDULE)));
}

static void amend(const struct lookup *lookup, const json_t *run)
{
    json_t *status = lookup->status;
    int64_t id = json_get_int(run, "id");
    const char *verdict = json_get_text(run, "verdict");
    json_object_del(status, "verdict");
    json_set_text(status, "verdict", verdict);
    json_object_set_new(status, "description",
                        json_sprintf("Run %" PRId64 ": %s. Run %" PRId64 " was cancelled", id,
                                     verdict ? verdict : "under way",
                                     json_get_int(json_object_get(status, QUESTION), "id")));
    char *link = automation_run_url(lookup->automation, id);
    json_set_text(status, "link", link);
    free(link);
}

static void on_found(json_t *run, const struct error *error, void *context)
{
    struct lookup *lookup = context;
    if (error)
        log_warning("the statuses of the project %s: %s", lookup->project, error->message);
    if (run)
        amend(lookup, run);
    json_object_del(lookup->status, QUESTION);
    json_decref(lookup->status);
    json_decref(run);
    free(lookup->project);
    free(lookup);
}

bool precedent_apply(const struct automation *automation, const char *project, json_t *status)
{
    json_t *question = json_object_get(status, QUESTION);
    if (!question || json_get_bool(question, "asked"))
        return !question;
    json_set_bool(question, "asked", true);
    struct lookup *lookup = mem_alloc(sizeof(*lookup));
    *lookup = (struct lookup){automation, mem_strdup(project), json_incref(status)};
    store_read_as(automation->store, READ_AFTER_COMMIT, query_previous_run,
                  &(struct query_parameters){
                      .project = lookup->project,
                      .commit = json_get_text(status, "commit"),
                      .key = json_get_bool(question, "scheduled") ? ORIGIN_SCHEDULE : ORIGIN_PUSH},
                  on_found, lookup);
    return false;
}
