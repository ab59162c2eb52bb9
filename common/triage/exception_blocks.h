/*
 * Cuts a log, or any fragment of one, into episodes that each hold at most one exception. It needs
 * no runner to be recognised, and its memory does not follow the size of the log.
 */
#pragma once

#include <stdbool.h>

#include "common/util/buffer.h"

/* What a runner's line says of the episodes since the last such line. */
enum test_boundary {
    BOUNDARY_NOT_PASSED,  /* nothing excuses them */
    BOUNDARY_PASSED,      /* a test or a whole run printed them, and then passed */
    BOUNDARY_MAYBE_PASSED /* something passed, which may or may not have printed them */
};

struct exception_blocks_handler {
    /* test is the name in the episode's heading, or NULL. */
    void (*block)(const char *test, const char *text, void *context);
    void (*boundary)(enum test_boundary boundary, void *context);
    /* A skip's reason. test may be NULL. */
    void (*skip)(const char *test, const char *reason, void *context);
    void *context;
};

/* Start with a zeroed struct and a handler. */
struct exception_blocks {
    struct exception_blocks_handler handler;
    struct buffer text;
    struct buffer test;
    size_t kept_length; /* the start of a long episode that is kept, with its end */
    bool has_exception, has_comparison, in_traceback, in_marked_lines, is_chained;
    bool in_ignored_section; /* in a part of pytest's report that lists no failures */
    bool is_running;         /* a test or a run has started, and not yet ended */
    struct buffer skip, skipped_test;
    bool skip_continues; /* the next line may hold the rest of the reason */
};

/* Takes a line without its prefixes and colour codes. */
void exception_blocks_add(struct exception_blocks *blocks, const char *line);
/* Hands over the last episode, and frees. */
void exception_blocks_finish(struct exception_blocks *blocks);
