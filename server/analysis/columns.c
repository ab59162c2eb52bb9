#include "server/analysis/columns.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "server/db/queries/lookups.h"

static const struct sample *first_of(const struct column *column)
{
    return column->samples.items[0];
}

static struct column *add_column(struct vec *columns, int64_t run_id)
{
    struct column *column = mem_alloc(sizeof(*column));
    column->run_id = run_id;
    vec_push(columns, column);
    return column;
}

/* Groups of different suites share a column if they are one kind of device, or began on one. */
static struct column *column_for(struct map *known, const struct sample *sample,
                                 struct vec *columns)
{
    char *keys[] = {mem_printf("lead %" PRId64, sample->lead_id),
                    mem_printf("device %" PRId64, sample->device_id),
                    *sample->group ? mem_printf("%s\n%s", sample->selector, sample->group) : NULL};
    struct column *column = map_get(known, keys[0]);
    for (size_t i = 1; !column && i < ARRAY_SIZE(keys); i++) {
        column = keys[i] ? map_get(known, keys[i]) : NULL;
        const struct sample *last =
            column ? column->samples.items[column->samples.count - 1] : NULL;
        if (last && text_equal(last->suite, sample->suite))
            column = NULL;
    }
    column = column ? column : add_column(columns, sample->run_id);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (keys[i])
            map_put(known, keys[i], column);
        free(keys[i]);
    }
    return column;
}

void columns_of_run(struct past *past, int64_t run_id, const char *suite, struct vec *columns)
{
    const struct vec *samples = past_samples(past, run_id);
    struct map known = {0};
    for (size_t i = 0; i < samples->count; i++) {
        struct sample *sample = samples->items[i];
        if (!suite || text_equal(suite, sample->suite))
            vec_push(&column_for(&known, sample, columns)->samples, sample);
    }
    map_free(&known, NULL);
}

static void add_samples_on(const struct vec *samples, int64_t device_id, const char *suite,
                           struct column *column)
{
    for (size_t i = 0; i < samples->count; i++) {
        struct sample *sample = samples->items[i];
        if (sample->device_id == device_id && (!suite || text_equal(suite, sample->suite)))
            vec_push(&column->samples, sample);
    }
}

void columns_of_devices(struct past *past, const struct query_parameters *parameters,
                        struct vec *columns)
{
    const int64_t devices[] = {parameters->device, parameters->other};
    json_t *suites = parameters->id ? NULL : lookup_suites(past->db, parameters);
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
        struct column *column = add_column(columns, parameters->id);
        if (parameters->id)
            add_samples_on(past_samples(past, parameters->id), devices[i], parameters->suite,
                           column);
        for (size_t j = 0; j < json_array_size(suites); j++) {
            const json_t *suite = json_array_get(suites, j);
            int64_t run_id = lookup_latest_run(past->db, json_get_int(suite, "id"), devices[i]);
            add_samples_on(past_samples(past, run_id), devices[i], json_get_text(suite, "name"),
                           column);
        }
        if (!column->samples.count)
            free(vec_pop(columns));
    }
    json_decref(suites);
}

enum likeness { SAME_DEVICE, SAME_KIND, SAME_MODEL, LIKENESS_COUNT };

static bool is_like(const struct sample *a, const struct sample *b, int likeness)
{
    if (likeness == SAME_DEVICE)
        return a->device_id == b->device_id;
    return samples_share_model(a, b) &&
           (likeness == SAME_MODEL || samples_share_attribute(a, b, "driver"));
}

void columns_pair(const struct vec *columns, size_t count)
{
    size_t sets = 0;
    for (int likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
        for (size_t i = 0; i < count; i++) {
            struct column *left = columns->items[i];
            for (size_t j = count; !left->set && j < columns->count; j++) {
                struct column *right = columns->items[j];
                if (!right->set && is_like(first_of(left), first_of(right), likeness))
                    left->set = right->set = ++sets;
            }
        }
    }
    /* Runs that share no kind of device are compared as they are. */
    for (size_t i = 0; sets && i < columns->count; i++) {
        struct column *column = columns->items[i];
        column->set = column->set ? column->set : ++sets;
    }
}

bool column_names_all(const struct column *column, const char *suite)
{
    int64_t count = 0, shards = -1;
    for (size_t i = 0; i < column->samples.count; i++) {
        const struct sample *sample = column->samples.items[i];
        if (text_equal(sample->suite, suite)) {
            count += sample_names_all(sample);
            shards = sample->shards;
        }
    }
    return count == shards;
}

json_t *column_to_json(const struct column *column)
{
    const struct sample *first = first_of(column);
    json_t *json = json_pack("{s:I, s:{s:I, s:O}, s:[]}", "set", (json_int_t)column->set, "device",
                             "id", (json_int_t)first->device_id, "attrs", first->attrs, "jobs");
    if (column->run_id)
        json_set_int(json, "run", column->run_id);
    for (size_t i = 0; i < column->samples.count; i++) {
        const struct sample *sample = column->samples.items[i];
        json_t *job = past_mention(sample);
        json_set_int(job, "id", sample->job_id);
        json_set_text(job, "suite", sample->suite);
        json_array_append_new(json_object_get(json, "jobs"), job);
    }
    return json;
}

void columns_free(struct vec *columns)
{
    for (struct column *column; (column = vec_pop(columns));) {
        vec_free(&column->samples);
        free(column);
    }
    vec_free(columns);
}
