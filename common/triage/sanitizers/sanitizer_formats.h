/*
 * Recognises the line with which a sanitizer starts the report of an error. Each format is matched
 * by its punctuation as well as its words, anywhere in the line, so prefixes do not matter and
 * compiler flags and test names do not match.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum sanitizer_line_kind {
    SANITIZER_ERROR,
    /* A leak. Valgrind prints it even if its options say that it is not an error. */
    SANITIZER_LEAK,
    SANITIZER_FAILED_SUMMARY,
    SANITIZER_CLEAN_SUMMARY,
};

struct sanitizer_line {
    enum sanitizer_line_kind kind;
    const char *tool;    /* a constant, such as "UBSan" */
    bool checks_device;  /* the tool checks kernels or API calls, not host code */
    const char *start;   /* the start of the tool's own text, after any prefix */
    const char *message; /* what went wrong */
    const char *end;     /* the end of the message if markup follows it; otherwise NULL */
    /* The server scans the stored report again. If the format depends on an earlier line, this is
     * the text to put before `start` so that the report still matches; otherwise it is NULL. */
    const char *label;
    bool is_previous; /* start and message point into the previous line */
    long process;     /* Valgrind's process id */
};

/* The state that is carried between lines. Start with a zeroed struct. */
struct sanitizer_context {
    const char *previous; /* the previous line, or NULL; the caller sets it */
    bool in_vulkan_warning;
    /* The lines of CTest's list of defects have no marker, so the caller must not skip them. */
    bool in_ctest_defects;
    size_t ctest_prefix_length;
};

/* Returns whether the line, which must have no colour codes, matches a format. */
bool sanitizer_format_match(struct sanitizer_context *context, const char *line,
                            struct sanitizer_line *match);

/* A fast filter on raw bytes. If it returns false, none of their lines contains a marker. */
bool sanitizer_format_may_match(const char *bytes, size_t length);
