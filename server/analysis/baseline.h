/* What the main branch did before a run, on the same kinds of device. */
#pragma once

#include "server/db/results/job_results.h"

/* Zero but for the first two. It owns all that its functions return. */
struct past {
    struct db *db;
    const char *main_branch; /* NULL for main, else master */
    struct map runs;
    struct map lines;
};

/* The samples of one suite on one group of devices in one run. */
struct shards {
    struct vec samples;
    const struct sample *closest; /* the one that is most like the sample that was asked about */
    const char *branch;
};

/* All of a run's samples. */
const struct vec *past_samples(struct past *past, int64_t run_id);
/* Adds the samples of the sample's own group. The caller frees the array. */
void past_own_shards(struct past *past, const struct sample *sample, struct shards *shards);

/*
 * The clean run of the main branch with the same command and variables that stands before the
 * sample's (see struct run_place), and for each step the one before that; NULL when there are no
 * more. Those with the sample's driver come first, and then those with its model and platform.
 */
const struct shards *past_baseline(struct past *past, const struct sample *sample, size_t step);
/* The latest of those in which the whole suite passed, or NULL. */
const struct sample *past_last_green(struct past *past, const struct sample *sample);

/* Whether every shard has a sample. */
bool shards_are_all_there(const struct shards *shards);
enum fate shards_fate(struct db *db, const struct shards *shards, const struct failure *failure);

/* {"run", "commit"} */
json_t *past_mention(const struct sample *sample);
void past_free(struct past *past);
