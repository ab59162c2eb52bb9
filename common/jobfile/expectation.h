/* A suite's `expect`: tests that are known to fail, or to be flaky, on some devices. */
#pragma once

#include "common/config/document.h"
#include "common/jobfile/selector.h"
#include "common/util/vec.h"

struct expectation {
    char *test; /* a pattern; see test_name_matches() */
    char *where;
    struct selector selector; /* where, parsed */
    char *result;
    bool flaky;
    char *why;
};

/* Reads a list of mappings, or one. Whatever the result, the caller calls expectations_free(). */
bool expectations_read(struct vec *expectations, const struct document *document,
                       const json_t *value, struct error *error);
void expectations_free(struct vec *expectations);

/* Adds those that hold on a device to applying. */
void expectations_for_device(const struct vec *expectations, const json_t *attrs,
                             struct vec *applying);
/* The first for that test, or NULL. */
const struct expectation *expectations_find(const struct vec *expectations, const char *test);
