/*
 * Collects the results of `ci-agent doctor`. It prints each one immediately, or all of them as JSON
 * at the end.
 */
#pragma once

#include "common/util/json.h"

enum diagnostic_status {
    DIAGNOSTIC_OK,
    DIAGNOSTIC_SKIPPED,
    DIAGNOSTIC_WARNING, /* the agent works, but some jobs may not */
    DIAGNOSTIC_FAULT,
};

/* The caller sets json and zeroes the rest. */
struct diagnostics {
    json_t *json; /* an array for the entries, or NULL to print them as text */
    int64_t faults;
    int64_t warnings;
};

/* The text has the form of an error message: the problem, a semicolon, and the remedy. */
void diagnostics_add(struct diagnostics *diagnostics, const char *check,
                     enum diagnostic_status status, const char *format, ...) PRINTF_LIKE(4);
/* Adds a fault. fallback is the remedy if the message contains none. Returns false. */
bool diagnostics_fault(struct diagnostics *diagnostics, const char *check, const char *message,
                       const char *fallback);
/* Prints the summary or the JSON, frees the entries, and returns the exit status. */
int diagnostics_finish(struct diagnostics *diagnostics);
