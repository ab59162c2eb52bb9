/*
 * The changes in an open run since a client last asked. The cost of an answer depends on the number
 * of jobs that changed, and not on the size of the run.
 *
 * A position is "START.COUNT": when the server started, and how many of the run's job_changes the
 * client has seen. Any other position, such as one from before a restart, gives all the jobs.
 */
#include "server/api/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/api/parameters.h"
#include "server/api/routes.h"

#define EXTRA_JOBS_LIMIT 100
#define POSITION_NOW "now"

/* It lasts until the read ends, when the run may have left memory. */
struct progress {
    struct http_request *request;
    json_t *totals;
    char *job_ids; /* a JSON array; NULL for all the jobs */
};

static bool read_position(const struct server *server, const struct run *run, const char *text,
                          size_t *seen)
{
    int64_t count = (int64_t)run->job_changes.count;
    char *start = mem_printf("%" PRId64 ".", server->started_at);
    bool valid = text_equal(text, POSITION_NOW) ||
                 (text_starts_with(text, start) && text_to_int(text + strlen(start), &count) &&
                  count >= 0 && count <= (int64_t)run->job_changes.count);
    free(start);
    *seen = (size_t)count;
    return valid;
}

/* A waiting reason changes without a change to its job, so clients name the jobs that they show. */
static bool add_extra_jobs(const char *list, json_t *ids)
{
    struct strings words = {0};
    if (list && *list)
        strings_split(&words, list, ',');
    bool ok = words.count <= EXTRA_JOBS_LIMIT;
    for (size_t i = 0; ok && i < words.count; i++) {
        int64_t id = 0;
        ok = text_to_int(words.items[i], &id);
        json_array_append_new(ids, json_integer(id));
    }
    strings_free(&words);
    return ok;
}

static void on_read(json_t *run, const struct error *error, void *context)
{
    struct progress *progress = context;
    if (!read_failed(progress->request, run, error, "run")) {
        runs_add_live_jobs(progress->request, run);
        json_object_update(run, progress->totals);
        /* The read may be later than the totals, and a client that sees a verdict stops asking. */
        json_object_del(run, "verdict");
        json_object_del(run, "finished_at");
        http_reply_json(progress->request, 200, run);
    }
    json_decref(progress->totals);
    free(progress->job_ids);
    free(progress);
}

void progress_reply(struct http_request *request, const struct run *run)
{
    const struct server *server = request->context;
    json_t *ids = json_array();
    if (!add_extra_jobs(http_query(request, "also"), ids)) {
        http_reply_error(request, 400, "also takes up to %d job ids; separate them with commas",
                         EXTRA_JOBS_LIMIT);
        json_decref(ids);
        return;
    }
    size_t seen;
    bool is_known = read_position(server, run, http_query(request, "since"), &seen);
    for (size_t i = seen; is_known && i < run->job_changes.count; i++)
        json_array_append_new(ids,
                              json_integer(((const struct job *)run->job_changes.items[i])->id));

    json_t *totals = json_object();
    json_set_text(totals, "state", WORK_STATE_NAMES[run->state]);
    json_set_int(totals, "job_count", (int64_t)run->jobs.count);
    json_set_int(totals, "jobs_done", (int64_t)(run->jobs.count - run->open_jobs));
    json_object_set_new(
        totals, "position",
        json_sprintf("%" PRId64 ".%zu", server->started_at, run->job_changes.count));
    struct progress *progress = mem_alloc(sizeof(*progress));
    *progress = (struct progress){request, totals, is_known ? json_to_text(ids) : NULL};
    json_decref(ids);
    /* The client skips these changes from now on, so the read must see them all. */
    store_read_as(server->store, READ_AFTER_COMMIT, is_known ? query_run_jobs : query_run,
                  &(struct query_parameters){.id = run->id, .text = progress->job_ids}, on_read,
                  progress);
}
