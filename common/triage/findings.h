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

/* Adds a failure. `test` may be NULL. A test that is added again, as for another device, is listed
 * only once. */
void findings_add(struct findings *findings, const struct triage *triage, const char *test);
/* A triage_visit callback whose context is a struct findings. It also records collateral failures
 * and crashes. */
void findings_visit(const struct test_result *result, const struct triage *triage,
                    const struct test_result *cause, void *context);

bool findings_have_signature(const struct findings *findings, int64_t signature);
bool findings_have_kind(const struct findings *findings, enum triage_kind kind);

/*
 * Returns an array of objects with "kind", "text", "tests" and "signatures", and where known
 * "evidence", "next", "collateral", "in_flight" and "drift". Findings that are likely to have
 * caused the others come first. A generic failure is merged into a specific one (see
 * triage.merges_into), so a finding may have several signatures. They are decimal strings.
 */
json_t *findings_to_json(const struct findings *findings);
void findings_free(struct findings *findings);

/* Appends the terms of an "only_on" as a selector that can be passed to --where. */
void findings_format_terms(const json_t *terms, struct buffer *out);
/* Appends text such as "endian=big (1 failing, 2 passing)", if the finding has an "only_on". */
void findings_format_only_on(const json_t *finding, struct buffer *out);

/* The lists of tests that `explain` shows with its findings. The table ends with a zeroed row. */
struct findings_listing {
    const char *key;
    const char *label;
};
extern const struct findings_listing FINDINGS_LISTINGS[];
