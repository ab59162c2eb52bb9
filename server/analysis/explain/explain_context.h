/* Within explain: what its parts share. Each part is a file, named beside its functions. */
#pragma once

#include "common/triage/findings.h"
#include "server/analysis/baseline.h"

/* Tests that are no finding, and are worth a line. In the order of FINDINGS_LISTINGS. */
enum listing_name {
    LISTING_EXPECTED,
    LISTING_STALE,
    LISTING_FLAKY,
    LISTING_FIXED,
    LISTING_NEWLY_SKIPPED,
    LISTING_VANISHED,
    LISTING_COUNT
};

struct listing {
    json_t *entries;
    struct map by_test;
};

struct inquiry {
    struct db *db;
    struct past past;
    const struct vec *samples; /* all of the run's */
    int64_t job_id;            /* the one job that was asked about, or 0 */
    const char *commit;        /* NULL if it is unknown or was modified */
    bool dirty;

    struct vec failures; /* owns them */
    struct map causes;   /* by signature */
    struct findings findings;
    struct listing listings[LISTING_COUNT];

    int64_t lookups; /* spent on tests in other jobs of the run */
    json_t *claims;  /* only_on()'s answers, by the devices and the hint that it was given */
    json_t *fleet;   /* NULL until it is needed */
};

/* explain.c */
bool inquiry_covers(const struct inquiry *inquiry, const struct sample *sample);
void inquiry_list(struct inquiry *inquiry, enum listing_name name, const struct sample *sample,
                  int64_t test_id);
void finding_note(json_t *finding, const char *format, ...) PRINTF_LIKE(2);
json_t *list_of_keys(json_t *object);
/* Adds "#3 NVIDIA H100". */
void sample_spell_device(const struct sample *sample, struct buffer *out);

/* causes.c: the findings of inquiry->failures, as findings.h makes them. */
json_t *causes_find(struct inquiry *inquiry);
/* Adds the failures behind one of those, in all the run's jobs, and ends the work on its text. */
void causes_resolve(struct inquiry *inquiry, json_t *finding, struct vec *failures);
/* The attribute of a device that a finding's cause lies in, or NULL. */
const char *causes_attribute(const struct inquiry *inquiry, const json_t *finding);
void causes_free(struct inquiry *inquiry);

/* affected_devices.c: the devices that it fails on. */
void spread_describe(struct inquiry *inquiry, const struct vec *failures, json_t *finding);
/* regression_status.c: whether it is new. */
void standing_describe(struct inquiry *inquiry, const struct vec *failures, json_t *finding);
/* last_good.c: when it last passed, and what has changed since. */
void last_good_describe(struct inquiry *inquiry, const struct vec *failures, json_t *finding);
/* changes.c: lists what is fixed, newly skipped or gone, and returns each group's baseline. */
json_t *changes_find(struct inquiry *inquiry);
