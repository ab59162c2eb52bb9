/* A suite's `expect` lists the tests that are known to fail, or to be flaky, on some devices. */
#pragma once

#include "common/config/document.h"
#include "common/jobfile/selector.h"
#include "common/util/vec.h"

struct expectation {
    char *test; /* a pattern; see test_name_matches() */
    char *where;
    struct selector selector; /* parsed from where */
    char *result;
    bool flaky;
    char *why;
};

/* Reads one mapping or a list of them. The caller frees the list, whether or not this succeeds. */
bool expectations_read(struct vec *expectations, const struct document *document,
                       const json_t *value, struct error *error);
void expectations_free(struct vec *expectations);

/* Appends the expectations whose `where` matches the device. applicable borrows them. */
void expectations_for_device(const struct vec *expectations, const struct attributes *attrs,
                             struct vec *applicable);
/* Returns the first expectation whose pattern matches the test's name, or NULL. */
const struct expectation *expectations_find(const struct vec *expectations, const char *test);
