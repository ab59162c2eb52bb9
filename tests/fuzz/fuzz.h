/* What the fuzz targets share. campaign.py runs them, and says where each one's seeds come from. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "common/protocol/result.h"
#include "common/util/json.h"
#include "common/util/text.h"

/* Any bytes. A NUL follows them, and then nothing that may be read. */
struct input {
    const char *text;
    size_t length;
};

/* Each table ends with a zeroed entry, and is listed in main.c. */
struct target {
    const char *name;
    void (*run)(struct input input);
};

extern const struct target REPORT_TARGETS[], VALUE_TARGETS[], DOCUMENT_TARGETS[],
    PROTOCOL_TARGETS[], FILE_TARGETS[], DEVICE_TARGETS[], SECRET_TARGETS[], TRIGGER_TARGETS[],
    SEARCH_TARGETS[], SANITIZER_TARGETS[];

/* A property that must hold for every input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Takes the first line off the input. The copy lasts until the target returns. */
const char *fuzz_line(struct input *input) NEVER_NULL;
/* A nameless file that holds the input, open at its start. */
int fuzz_file(struct input input);
/* The input as a JSON object or array, or NULL. */
json_t *fuzz_json(struct input input);

/* Returns ok. If that is false, the error must be one line that says something. */
bool fuzz_accepted(bool ok, const struct error *error);
/* Results must be within their limits, and read back as they were written. */
void fuzz_check_results(const struct results *results);
