#include "server/metrics/tallies.h"

#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/metrics/exposition.h"
#include "server/scheduler/elastic/elastic_pool.h"

#define ROSTER_LIMIT 100
#define THE_REST "\"(other)\""

const char *const TALLY_STATE_NAMES[] = {"idle",    "busy",        "held",    "draining", "offline",
                                         "missing", "quarantined", "retired", NULL};

/* Frees labels. */
static struct tally *find(struct roster *roster, struct buffer *labels, const char *rest)
{
    const char *key = buffer_text(labels);
    if (roster->all.count >= ROSTER_LIMIT && !map_get(&roster->by_labels, key))
        key = rest;
    struct tally *tally = map_get(&roster->by_labels, key);
    if (!tally) {
        tally = mem_alloc(sizeof(*tally));
        tally->labels = mem_strdup(key);
        map_put(&roster->by_labels, key, tally);
        vec_push(&roster->all, tally);
    }
    buffer_free(labels);
    return tally;
}

static struct tally *of_project(struct tallies *tallies, const struct project *project)
{
    struct buffer labels = {0};
    exposition_add_label(&labels, "project", project->name);
    return find(&tallies->projects, &labels, "project=" THE_REST);
}

static struct tally *of_model(struct tallies *tallies, const json_t *attrs)
{
    struct buffer labels = {0};
    exposition_add_label(&labels, "type", json_get_text(attrs, "type"));
    exposition_add_label(&labels, "model", json_get_text(attrs, "model"));
    return find(&tallies->models, &labels, "type=" THE_REST ",model=" THE_REST);
}

struct placing {
    int64_t revision; /* of the device's attributes */
    struct tally *tally;
};

static struct tally *of_device(struct tallies *tallies, const struct device *device)
{
    while ((int64_t)tallies->placings.count < device->id)
        vec_push(&tallies->placings, mem_alloc(sizeof(struct placing)));
    struct placing *placing = tallies->placings.items[device->id - 1];
    if (!placing->tally || placing->revision != device->revision)
        *placing = (struct placing){device->revision, of_model(tallies, device->attrs)};
    return placing->tally;
}

void tallies_start(struct tallies *tallies, const struct farm *farm)
{
    tallies->last_attempt_id = farm->last_attempt_id;
}

static void free_roster(struct roster *roster)
{
    for (struct tally *tally; (tally = vec_pop(&roster->all));) {
        free(tally->labels);
        free(tally);
    }
    vec_free(&roster->all);
    map_free(&roster->by_labels, NULL);
}

void tallies_free(struct tallies *tallies)
{
    free_roster(&tallies->projects);
    free_roster(&tallies->models);
    for (struct placing *placing; (placing = vec_pop(&tallies->placings));)
        free(placing);
    vec_free(&tallies->placings);
}

/* ---- Events ---- */

void tallies_note_effects(struct tallies *tallies, const struct farm_effects *effects)
{
    int64_t known = tallies->last_attempt_id;
    for (size_t i = 0; i < effects->attempts.count; i++) {
        const struct attempt *attempt = effects->attempts.items[i];
        const struct job *job = attempt->job;
        if (attempt->state == ATTEMPT_CLOSED)
            of_device(tallies, attempt->device)->verdicts[attempt->verdict]++;
        else if (attempt->id > known && job && !job->reruns) /* a rerun keeps its device */
            histogram_add(&of_device(tallies, attempt->device)->waits, &HISTOGRAM_LONG,
                          (double)(attempt->started_at - job->queued_at) / SECOND);
        if (attempt->id > tallies->last_attempt_id)
            tallies->last_attempt_id = attempt->id;
    }
    for (size_t i = 0; i < effects->runs.count; i++) {
        const struct run *run = effects->runs.items[i];
        if (run->state == WORK_DONE)
            of_project(tallies, run->project)->verdicts[run->verdict]++;
    }
}

void tallies_note_tests(struct tallies *tallies, const struct attempt *attempt,
                        const struct counts *counts)
{
    counts_add(&of_project(tallies, attempt->project)->tests, counts);
    counts_add(&of_device(tallies, attempt->device)->tests, counts);
}

/* ---- The present ---- */

static void forget_present(const struct roster *roster)
{
    for (size_t i = 0; i < roster->all.count; i++)
        ((struct tally *)roster->all.items[i])->present = (struct tally_present){0};
}

static void survey_run(struct tally_present *present, const struct run *run, struct instant now)
{
    for (size_t i = 0; i < run->jobs.count; i++) {
        const struct job *job = run->jobs.items[i];
        present->running += job->state == WORK_RUNNING;
        present->queued += job->state == WORK_QUEUED;
        if (job->state == WORK_QUEUED && !job->gated &&
            now.wall - job->queued_at > present->longest_wait)
            present->longest_wait = now.wall - job->queued_at;
    }
}

void tallies_survey(struct tallies *tallies, const struct farm *farm, struct instant now)
{
    forget_present(&tallies->projects);
    forget_present(&tallies->models);
    struct map_cursor cursor = {0};
    for (const struct run *run; (run = map_next(&farm->runs, &cursor));)
        survey_run(&of_project(tallies, run->project)->present, run, now);
    for (size_t i = 0; i < farm->devices.count; i++) {
        const struct device *device = farm->devices.items[i];
        int state = text_index(TALLY_STATE_NAMES, farm_device_state(device));
        if (state >= 0 && !offers_is_away(device))
            of_device(tallies, device)->present.states[state]++;
    }
}
