/* Summarises one test's results by device, and ranks the flakiest and slowest tests. */
#include "server/analysis/history.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "server/analysis/baseline.h"
#include "server/db/queries/lookups.h"
#include "server/db/queries/test_history.h"

#define RANKING_LIMIT 1000

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Summarises the results of one device, which are sorted newest first. */
static json_t *summarise(const struct vec *results)
{
    int64_t *durations = mem_alloc(results->count * sizeof(*durations));
    int64_t by_status[TEST_FLAKY + 1] = {0}, flakes = 0;
    size_t timed = 0;
    double drift = 0;
    json_t *statuses = json_array();
    for (size_t i = 0; i < results->count; i++) {
        const json_t *result = results->items[i];
        int status = text_index(TEST_STATUS_NAMES, json_get_text(result, "status"));
        double own = json_number_value(json_object_get(result, "drift"));
        by_status[status]++;
        flakes += json_get_bool(result, "flake");
        drift = own > drift ? own : drift;
        if (status != TEST_SKIPPED && json_object_get(result, "microseconds"))
            durations[timed++] = json_get_int(result, "microseconds");
        json_array_append(statuses, json_object_get(result, "status"));
    }
    struct counts counts = {by_status[TEST_PASSED] + by_status[TEST_FLAKY], by_status[TEST_FAILED],
                            by_status[TEST_CRASHED], by_status[TEST_SKIPPED],
                            by_status[TEST_FLAKY]};
    json_t *summary = json_pack("{s:O, s:o, s:o, s:I}", "device",
                                json_object_get(results->items[0], "device"), "statuses", statuses,
                                "counts", counts_to_json(&counts), "flakes", (json_int_t)flakes);
    qsort(durations, timed, sizeof(*durations), ascending);
    if (timed)
        json_set_int(summary, "median_microseconds", durations[timed / 2]);
    if (drift > 0)
        json_object_set_new(summary, "drift", json_real(drift));
    free(durations);
    return summary;
}

json_t *history_of_test(struct db *db, const struct query_parameters *parameters)
{
    json_t *page = query_test_results(db, parameters);
    if (!page)
        return NULL;
    const json_t *results = json_object_get(page, "results");
    int64_t *ids = mem_alloc((json_array_size(results) + 1) * sizeof(*ids));
    struct map by_device = {0};
    for (size_t i = 0; i < json_array_size(results); i++) {
        json_t *result = json_array_get(results, i);
        int64_t id = json_get_int(json_object_get(result, "device"), "id");
        struct vec *own = map_get_id(&by_device, id);
        if (!own) {
            ids[by_device.count] = id;
            map_put_id(&by_device, id, own = mem_alloc(sizeof(*own)));
        }
        vec_push(own, result);
    }
    qsort(ids, by_device.count, sizeof(*ids), ascending);
    json_t *devices = json_array();
    for (size_t i = 0; i < by_device.count; i++) {
        json_array_append_new(devices, summarise(map_get_id(&by_device, ids[i])));
        vec_free(map_get_id(&by_device, ids[i]));
    }
    json_object_set_new(page, "devices", devices);
    map_free(&by_device, free);
    free(ids);
    return page;
}

/* ---- Rankings ---- */

struct ranked {
    int64_t test_id, score;
    json_t *fields; /* extra fields for the result; several tests may share the object */
};

/* Keeps each test's highest score. */
static void record_score(struct map *ranking, int64_t id, int64_t score, json_t *fields)
{
    struct ranked *ranked = map_get_id(ranking, id);
    if (ranked && ranked->score >= score)
        return;
    if (!ranked)
        map_put_id(ranking, id, ranked = mem_alloc(sizeof(*ranked)));
    json_decref(ranked->fields);
    *ranked = (struct ranked){id, score, json_incref(fields)};
}

static int by_score(const void *left, const void *right)
{
    const struct ranked *a = *(const struct ranked *const *)left;
    const struct ranked *b = *(const struct ranked *const *)right;
    return a->score != b->score ? ascending(&b->score, &a->score)
                                : ascending(&a->test_id, &b->test_id);
}

static void free_ranked(void *ranked)
{
    json_decref(((struct ranked *)ranked)->fields);
    free(ranked);
}

/* Returns a page and frees the ranking. The cursor is the last test id of the previous page. */
static json_t *page_of(struct db *db, struct map *ranking, const char *score_key,
                       const struct query_parameters *parameters)
{
    struct vec order = {0};
    struct map_cursor cursor = {0};
    for (struct ranked *ranked; (ranked = map_next(ranking, &cursor));)
        vec_push(&order, ranked);
    if (order.count)
        qsort(order.items, order.count, sizeof(void *), by_score);
    size_t end = order.count < RANKING_LIMIT ? order.count : RANKING_LIMIT;

    json_t *tests = json_array(), *page = json_pack("{s:o}", "tests", tests);
    bool started = !parameters->cursor;
    for (size_t i = 0; i < end && (int64_t)json_array_size(tests) < parameters->limit; i++) {
        const struct ranked *ranked = order.items[i];
        if (started) {
            json_t *test = lookup_test(db, ranked->test_id);
            json_set_int(test, score_key, ranked->score);
            json_object_update(test, ranked->fields);
            json_array_append_new(tests, test);
        }
        started |= ranked->test_id == parameters->cursor;
        if ((int64_t)json_array_size(tests) == parameters->limit && i + 1 < end)
            json_set_int(page, "next", ranked->test_id);
    }
    vec_free(&order);
    map_free(ranking, free_ranked);
    return page;
}

json_t *history_flakiest(struct db *db, const struct query_parameters *parameters)
{
    struct map ranking = {0};
    json_t *suites = lookup_suites(db, parameters);
    for (size_t i = 0; i < json_array_size(suites); i++) {
        json_t *tests =
            lookup_flakes(db, json_get_int(json_array_get(suites, i), "id"), parameters->since);
        for (size_t j = 0; j < json_array_size(tests); j++) {
            json_t *fields = json_array_get(tests, j);
            record_score(&ranking, json_get_int(fields, "id"), json_get_int(fields, "flakes"),
                         fields);
        }
        json_decref(tests);
    }
    json_decref(suites);
    return page_of(db, &ranking, "flakes", parameters);
}

/* Ranks the tests of the suite's latest run, using one shard group for each kind of device. */
static void rank_by_time(struct db *db, int64_t suite_id, size_t depth, struct map *ranking)
{
    struct stored_result *slowest = mem_alloc(depth * sizeof(*slowest));
    struct vec job_results = {0};
    struct map by_config = {0};
    job_results_of_run(db, lookup_latest_run(db, suite_id, 0), &job_results);
    for (size_t i = 0; i < job_results.count; i++) {
        struct job_result *job_result = job_results.items[i];
        const struct job_result *first = map_get_id(&by_config, job_result->config_id);
        if (job_result->suite_id != suite_id ||
            (first && first->first_shard_id != job_result->first_shard_id))
            continue;
        map_put_id(&by_config, job_result->config_id, job_result);
        size_t count = job_result_read_slowest(db, job_result, slowest, depth);
        json_t *where =
            json_pack("{s:I, s:{s:I, s:O}}", "job", (json_int_t)job_result->job_id, "device", "id",
                      (json_int_t)job_result->device_id, "attrs", job_result->attrs);
        for (size_t j = 0; j < count; j++)
            record_score(ranking, slowest[j].test_id, slowest[j].microseconds, where);
        json_decref(where);
    }
    free(slowest);
    map_free(&by_config, NULL);
    job_results_free(&job_results);
}

json_t *history_slowest(struct db *db, const struct query_parameters *parameters)
{
    struct map ranking = {0};
    /* The first page needs only `limit` rows from each job, and one more to detect a next page. */
    size_t depth = parameters->cursor || parameters->limit >= RANKING_LIMIT
                       ? RANKING_LIMIT
                       : (size_t)parameters->limit + 1;
    json_t *suites = lookup_suites(db, parameters);
    for (size_t i = 0; i < json_array_size(suites); i++)
        rank_by_time(db, json_get_int(json_array_get(suites, i), "id"), depth, &ranking);
    json_decref(suites);
    return page_of(db, &ranking, "microseconds", parameters);
}
