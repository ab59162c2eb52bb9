/*
 * Finds the errors that sanitizers report in a stream of output. The result does not depend on how
 * the stream is split into writes. Time is linear in the stream, and memory is bounded.
 */
#pragma once

#include "common/triage/sanitizers/sanitizer_formats.h"
#include "common/util/buffer.h"
#include "common/util/vec.h"

struct sanitizer_error {
    const char *tool;
    bool checks_device;
    char *line;           /* the first line of the report, without any prefix */
    char *message;        /* the part of that line that says what went wrong */
    struct buffer report; /* that line, and up to 2 KB of the lines after it */
    bool starts_stream;   /* no text preceded it */
    bool is_unconfirmed;  /* a leak that is dropped if its process prints a clean summary */
    long process;
};

/* Start with a zeroed struct. */
struct sanitizer_scan {
    /* The struct sanitizer_error of each distinct error, in order. */
    struct vec errors;
    /* How many errors to find after the first. Input after the last one's report is ignored. */
    size_t further_errors;

    struct buffer pending; /* the start of a line that has not ended */
    struct buffer line, previous;
    struct sanitizer_error *collecting; /* the error whose report receives the next line */
    size_t confirmed;
    bool has_text;
    struct sanitizer_context context;
};

void sanitizer_scan_write(struct sanitizer_scan *scan, const char *bytes, size_t length);
/* Ends the stream; the next write starts a new one. Returns the first error so far, or NULL. */
const struct sanitizer_error *sanitizer_scan_finish(struct sanitizer_scan *scan);
void sanitizer_scan_free(struct sanitizer_scan *scan);
