#include "server/cli/run_watch.h"

#include <inttypes.h>

#include "common/util/text.h"

/* Every update also fetches this many unfinished jobs, so that their wait reasons stay current. */
#define JOBS_REFRESHED 20

static bool is_done(const json_t *job)
{
    return text_equal(json_get_text(job, "state"), "done");
}

static void list_first_open_jobs(struct run_watch *watch, struct buffer *ids)
{
    const json_t *jobs = json_object_get(watch->run, "jobs");
    while (is_done(json_array_get(jobs, watch->first_open)))
        watch->first_open++;
    size_t listed = 0;
    for (size_t i = watch->first_open; i < json_array_size(jobs) && listed < JOBS_REFRESHED; i++) {
        const json_t *job = json_array_get(jobs, i);
        if (!is_done(job))
            buffer_printf(ids, "%s%" PRId64, listed++ ? "," : "", json_get_int(job, "id"));
    }
}

/* Replaces or inserts a job in the array, which is sorted by id. */
static void put_job(json_t *jobs, json_t *job)
{
    int64_t id = json_get_int(job, "id");
    size_t low = 0, high = json_array_size(jobs);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (json_get_int(json_array_get(jobs, middle), "id") < id)
            low = middle + 1;
        else
            high = middle;
    }
    if (json_get_int(json_array_get(jobs, low), "id") == id)
        json_array_set(jobs, low, job);
    else
        json_array_insert(jobs, low, job);
}

bool run_watch_update(struct cli *cli, struct run_watch *watch, const char *wait)
{
    struct buffer ids = {0};
    list_first_open_jobs(watch, &ids);
    json_t *update = cli_get(cli, "/api/v1/runs/%" PRId64 "?wait=%s&since=%s&also=%s",
                             json_get_int(watch->run, "id"), wait,
                             json_get_text_or(watch->run, "position", "0"), buffer_text(&ids));
    buffer_free(&ids);
    if (!update)
        return false;
    json_decref(watch->changed);
    watch->changed = json_incref(json_object_get(update, "jobs"));
    /* A response without a position contains the whole run. */
    if (json_get_text(update, "position")) {
        json_t *jobs = json_object_get(watch->run, "jobs");
        for (size_t i = 0; i < json_array_size(watch->changed); i++)
            put_job(jobs, json_array_get(watch->changed, i));
        json_object_set(update, "jobs", jobs);
    }
    json_decref(watch->run);
    watch->run = update;
    return true;
}

/* An update does not include the run's test counts, so this sums them from the jobs. */
static void sum_counts(json_t *run)
{
    const json_t *jobs = json_object_get(run, "jobs");
    json_t *totals = json_object();
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const char *status;
        json_t *count;
        json_object_foreach (json_object_get(json_array_get(jobs, i), "counts"), status, count)
            json_set_int(totals, status, json_get_int(totals, status) + json_integer_value(count));
    }
    json_object_set_new(run, "counts", totals);
}

json_t *run_watch_finish(struct run_watch *watch)
{
    json_decref(watch->changed);
    json_object_del(watch->run, "position");
    if (watch->run && !json_object_get(watch->run, "counts"))
        sum_counts(watch->run);
    return watch->run;
}
