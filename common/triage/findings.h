/* Groups failures by cause, as `diagnose` and `explain` show them. */
#pragma once

#include "common/triage/triage.h"
#include "common/util/buffer.h"

/* A zeroed struct is empty. */
struct findings {
    struct vec groups;
    struct map by_signature;
    struct map by_sticky_test;
};

/* test may be NULL. Adding a test to one finding again, as for another device, lists it once. */
void findings_add(struct findings *findings, const struct triage *triage, const char *test);
/* A triage_visit, whose context is a struct findings. It also notes collateral and crashes. */
void findings_visit(const struct test_result *result, const struct triage *triage,
                    const struct test_result *cause, void *context);

bool findings_have_signature(const struct findings *findings, int64_t signature);
bool findings_have_kind(const struct findings *findings, enum triage_kind kind);

/*
 * An array of {"kind", "text", "tests", "signatures"} and, where known, "evidence", "next",
 * "collateral", "in_flight" and "drift". Likely causes of the rest come first. A failure that says
 * too little (see triage.joins) is listed with the one that it joins, which is why a finding may
 * have several signatures; they are decimal strings.
 */
json_t *findings_to_json(const struct findings *findings);
void findings_free(struct findings *findings);

/* Adds the terms of an "only_on" as a selector, which can be given to --where. */
void findings_format_terms(const json_t *terms, struct buffer *out);
/* Adds "endian=big (1 failing, 2 passing)", or nothing if the finding makes no such claim. */
void findings_format_only_on(const json_t *finding, struct buffer *out);

/* The lists of tests that `explain` gives beside its findings. The table ends with a zeroed row. */
struct findings_listing {
    const char *key;
    const char *label;
};
extern const struct findings_listing FINDINGS_LISTINGS[];
