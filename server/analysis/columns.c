#include "server/analysis/columns.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/db/queries/lookups.h"

static const struct job_result *first_of(const struct column *column)
{
    return column->job_results.items[0];
}

static struct column *add_column(struct vec *columns, int64_t run_id)
{
    struct column *column = mem_alloc(sizeof(*column));
    column->run_id = run_id;
    vec_push(columns, column);
    return column;
}

/* Jobs share a column if they are shards of one group, or ran on the same device or device group.
 */
static struct column *column_for(struct map *known, const struct job_result *job_result,
                                 struct vec *columns)
{
    char *keys[] = {
        mem_printf("group %" PRId64, job_result->first_shard_id),
        mem_printf("device %" PRId64, job_result->device_id),
        *job_result->group ? mem_printf("%s\n%s", job_result->selector, job_result->group) : NULL};
    struct column *column = map_get(known, keys[0]);
    for (size_t i = 1; !column && i < ARRAY_SIZE(keys); i++) {
        column = keys[i] ? map_get(known, keys[i]) : NULL;
        const struct job_result *last =
            column ? column->job_results.items[column->job_results.count - 1] : NULL;
        if (last && text_equal(last->suite, job_result->suite))
            column = NULL;
    }
    column = column ? column : add_column(columns, job_result->run_id);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (keys[i])
            map_put(known, keys[i], column);
        free(keys[i]);
    }
    return column;
}

void columns_of_run(struct baseline_cache *cache, int64_t run_id, const char *suite,
                    struct vec *columns)
{
    const struct vec *job_results = baseline_cache_run(cache, run_id);
    struct map known = {0};
    for (size_t i = 0; i < job_results->count; i++) {
        struct job_result *job_result = job_results->items[i];
        if (!suite || text_equal(suite, job_result->suite))
            vec_push(&column_for(&known, job_result, columns)->job_results, job_result);
    }
    map_free(&known, NULL);
}

static void add_results_on_device(const struct vec *job_results, int64_t device_id,
                                  const char *suite, struct column *column)
{
    for (size_t i = 0; i < job_results->count; i++) {
        struct job_result *job_result = job_results->items[i];
        if (job_result->device_id == device_id && (!suite || text_equal(suite, job_result->suite)))
            vec_push(&column->job_results, job_result);
    }
}

void columns_of_devices(struct baseline_cache *cache, const struct query_parameters *parameters,
                        struct vec *columns)
{
    const int64_t devices[] = {parameters->device, parameters->other};
    json_t *suites = parameters->id ? NULL : lookup_suites(cache->db, parameters);
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
        struct column *column = add_column(columns, parameters->id);
        if (parameters->id)
            add_results_on_device(baseline_cache_run(cache, parameters->id), devices[i],
                                  parameters->suite, column);
        for (size_t j = 0; j < json_array_size(suites); j++) {
            const json_t *suite = json_array_get(suites, j);
            int64_t run_id = lookup_latest_run(cache->db, json_get_int(suite, "id"), devices[i]);
            add_results_on_device(baseline_cache_run(cache, run_id), devices[i],
                                  json_get_text(suite, "name"), column);
        }
        if (!column->job_results.count)
            free(vec_pop(columns));
    }
    json_decref(suites);
}

enum similarity { SAME_DEVICE, SAME_MODEL_AND_DRIVER, SAME_MODEL, SIMILARITY_COUNT };

static bool is_similar(const struct job_result *a, const struct job_result *b, int similarity)
{
    if (similarity == SAME_DEVICE)
        return a->device_id == b->device_id;
    return job_results_share_model(a, b) &&
           (similarity == SAME_MODEL || job_results_share_attribute(a, b, "driver"));
}

void columns_pair(const struct vec *columns, size_t count)
{
    size_t sets = 0;
    for (int similarity = 0; similarity < SIMILARITY_COUNT; similarity++) {
        for (size_t i = 0; i < count; i++) {
            struct column *left = columns->items[i];
            for (size_t j = count; !left->set && j < columns->count; j++) {
                struct column *right = columns->items[j];
                if (!right->set && is_similar(first_of(left), first_of(right), similarity))
                    left->set = right->set = ++sets;
            }
        }
    }
    /* If no columns were paired, they all stay in one set and are compared with each other. */
    for (size_t i = 0; sets && i < columns->count; i++) {
        struct column *column = columns->items[i];
        column->set = column->set ? column->set : ++sets;
    }
}

bool column_lists_all_tests(const struct column *column, const char *suite)
{
    int64_t count = 0, shards = -1;
    for (size_t i = 0; i < column->job_results.count; i++) {
        const struct job_result *job_result = column->job_results.items[i];
        if (text_equal(job_result->suite, suite)) {
            count += job_result_lists_all_tests(job_result);
            shards = job_result->shards;
        }
    }
    return count == shards;
}

json_t *column_to_json(const struct column *column)
{
    const struct job_result *first = first_of(column);
    json_t *json = json_pack("{s:I, s:{s:I, s:O}, s:[]}", "set", (json_int_t)column->set, "device",
                             "id", (json_int_t)first->device_id, "attrs", first->attrs, "jobs");
    if (column->run_id)
        json_set_int(json, "run", column->run_id);
    for (size_t i = 0; i < column->job_results.count; i++) {
        const struct job_result *job_result = column->job_results.items[i];
        json_t *job = baseline_reference(job_result);
        json_set_int(job, "id", job_result->job_id);
        json_set_text(job, "suite", job_result->suite);
        json_array_append_new(json_object_get(json, "jobs"), job);
    }
    return json;
}

void columns_free(struct vec *columns)
{
    for (struct column *column; (column = vec_pop(columns));) {
        vec_free(&column->job_results);
        free(column);
    }
    vec_free(columns);
}
