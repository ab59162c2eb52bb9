#include "server/analysis/baseline.h"

#include <stdlib.h>

#include "common/util/text.h"

#define GREEN_RUNS_TRIED 20

/* The baselines of one sample, as far as they have been asked for. */
struct line {
    struct run_filter filter; /* its branch is NULL if there is no baseline */
    struct vec steps;         /* of struct shards */
    struct run_place before;  /* its run_id is 0 at the end */
};

/* A run's samples, indexed so that comparing each of its groups does not read all the others. */
struct run_samples {
    struct vec all;
    struct map by_lead, by_device; /* of struct vec */
};

static void add_to_index(struct map *index, int64_t id, struct sample *sample)
{
    if (!map_get_id(index, id))
        map_put_id(index, id, mem_alloc(sizeof(struct vec)));
    vec_push(map_get_id(index, id), sample);
}

static const struct run_samples *load_run(struct past *past, int64_t run_id)
{
    struct run_samples *run = map_get_id(&past->runs, run_id);
    if (run)
        return run;
    run = mem_alloc(sizeof(*run));
    samples_of_run(past->db, run_id, &run->all);
    for (size_t i = 0; i < run->all.count; i++) {
        struct sample *sample = run->all.items[i];
        add_to_index(&run->by_lead, sample->lead_id, sample);
        add_to_index(&run->by_device, sample->device_id, sample);
    }
    map_put_id(&past->runs, run_id, run);
    return run;
}

const struct vec *past_samples(struct past *past, int64_t run_id)
{
    return &load_run(past, run_id)->all;
}

void past_own_shards(struct past *past, const struct sample *sample, struct shards *shards)
{
    const struct vec *group = map_get_id(&load_run(past, sample->run_id)->by_lead, sample->lead_id);
    shards->closest = sample;
    for (size_t i = 0; group && i < group->count; i++)
        vec_push(&shards->samples, group->items[i]);
}

/* 0 if it is no baseline at all. */
static int likeness(const struct run_filter *filter, const struct sample *other)
{
    const struct sample *like = filter->like;
    if (!text_equal(like->suite, other->suite) || !samples_share_model(like, other))
        return 0;
    bool same_driver = samples_share_attribute(like, other, "driver");
    if (filter->same_driver && !same_driver)
        return 0;
    return 1 + (other->shard == like->shard) + 2 * same_driver +
           4 * (other->device_id == like->device_id);
}

/* samples may be NULL. */
static const struct sample *closest_among(const struct run_filter *filter,
                                          const struct vec *samples)
{
    const struct sample *closest = NULL;
    int best = 0;
    for (size_t i = 0; samples && i < samples->count; i++) {
        int score = likeness(filter, samples->items[i]);
        if (score > best) {
            best = score;
            closest = samples->items[i];
        }
    }
    return closest;
}

/* A match on the same device scores higher than any other. */
static const struct sample *closest_in(struct past *past, const struct run_filter *filter,
                                       int64_t run_id)
{
    const struct run_samples *run = load_run(past, run_id);
    const struct sample *closest =
        closest_among(filter, map_get_id(&run->by_device, filter->like->device_id));
    return closest ? closest : closest_among(filter, &run->all);
}

static struct line *line_of(struct past *past, const struct sample *sample)
{
    struct line *line = map_get_id(&past->lines, sample->attempt_id);
    if (line)
        return line;
    line = mem_alloc(sizeof(*line));
    map_put_id(&past->lines, sample->attempt_id, line);
    const char *const branches[] = {past->main_branch ? past->main_branch : "main",
                                    past->main_branch ? NULL : "master", NULL};
    for (const char *const *branch = branches; *branch && !line->filter.branch; branch++) {
        struct run_filter own_driver = {sample, *branch, true}, any_driver = {sample, *branch};
        struct run_place start = samples_place(&own_driver);
        /* The second costs a search for each driver that there has ever been. */
        if (samples_find_run(past->db, &own_driver, start).run_id ||
            samples_find_run(past->db, &any_driver, start).run_id)
            *line = (struct line){own_driver, .before = start};
    }
    return line;
}

static bool has_step(const struct line *line, const struct sample *closest)
{
    for (size_t i = 0; i < line->steps.count; i++) {
        if (((const struct shards *)line->steps.items[i])->closest->run_id == closest->run_id)
            return true;
    }
    return false;
}

static void extend(struct past *past, struct line *line)
{
    line->before = samples_find_run(past->db, &line->filter, line->before);
    int64_t run_id = line->before.run_id;
    if (!run_id && line->filter.same_driver) {
        line->filter.same_driver = false;
        line->before = samples_place(&line->filter);
        return;
    }
    const struct sample *closest = run_id ? closest_in(past, &line->filter, run_id) : NULL;
    if (closest && !has_step(line, closest)) {
        struct shards *shards = mem_alloc(sizeof(*shards));
        shards->branch = line->filter.branch;
        past_own_shards(past, closest, shards);
        vec_push(&line->steps, shards);
    }
}

const struct shards *past_baseline(struct past *past, const struct sample *sample, size_t step)
{
    struct line *line = line_of(past, sample);
    while (line->steps.count <= step && line->before.run_id)
        extend(past, line);
    return step < line->steps.count ? line->steps.items[step] : NULL;
}

static bool is_green(struct past *past, const struct sample *sample)
{
    struct shards shards = {0};
    past_own_shards(past, sample, &shards);
    bool green = shards_are_all_there(&shards);
    for (size_t i = 0; i < shards.samples.count; i++)
        green &= ((const struct sample *)shards.samples.items[i])->verdict == VERDICT_PASSED;
    vec_free(&shards.samples);
    return green;
}

const struct sample *past_last_green(struct past *past, const struct sample *sample)
{
    const char *branch = line_of(past, sample)->filter.branch;
    for (int same_driver = 1; branch && same_driver >= 0; same_driver--) {
        struct run_filter filter = {sample, branch, same_driver, .green = true};
        struct run_place place = samples_place(&filter);
        for (int i = 0; i < GREEN_RUNS_TRIED; i++) {
            place = samples_find_run(past->db, &filter, place);
            if (!place.run_id)
                break;
            const struct sample *closest = closest_in(past, &filter, place.run_id);
            if (closest && is_green(past, closest))
                return closest;
        }
    }
    return NULL;
}

bool shards_are_all_there(const struct shards *shards)
{
    return (int64_t)shards->samples.count == shards->closest->shards;
}

enum fate shards_fate(struct db *db, const struct shards *shards, const struct failure *failure)
{
    /* A test is mostly in the shard that it was in before, so the search starts there. */
    size_t count = shards->samples.count;
    bool all_lack_it = shards_are_all_there(shards);
    for (size_t i = 0; i < count; i++) {
        const struct sample *there =
            shards->samples.items[((size_t)failure->sample->shard + i) % count];
        enum fate fate = failure_fate(db, failure, there);
        if (fate > FATE_ABSENT || (fate == FATE_ABSENT && !failure_is_named(failure)))
            return fate;
        all_lack_it &= fate == FATE_ABSENT;
    }
    return all_lack_it ? FATE_ABSENT : FATE_UNKNOWN;
}

json_t *past_mention(const struct sample *sample)
{
    json_t *json = json_object();
    json_set_int(json, "run", sample->run_id);
    json_set_text(json, "commit", sample->commit);
    return json;
}

static void free_list(void *list)
{
    vec_free(list);
    free(list);
}

static void free_run(void *entry)
{
    struct run_samples *run = entry;
    map_free(&run->by_lead, free_list);
    map_free(&run->by_device, free_list);
    samples_free(&run->all);
    free(run);
}

static void free_line(void *entry)
{
    struct line *line = entry;
    for (struct shards *shards; (shards = vec_pop(&line->steps));) {
        vec_free(&shards->samples);
        free(shards);
    }
    vec_free(&line->steps);
    free(line);
}

void past_free(struct past *past)
{
    map_free(&past->lines, free_line);
    map_free(&past->runs, free_run);
}
