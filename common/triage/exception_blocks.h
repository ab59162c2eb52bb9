/* Splits a log, or any fragment of one, into blocks that each contain at most one exception or
 * chain of exceptions. It works without recognising a runner, and uses bounded memory. */
#pragma once

#include <stdbool.h>

#include "common/util/buffer.h"

/* What a runner's line implies about the blocks since the previous boundary. */
enum test_boundary {
    BOUNDARY_NOT_PASSED,  /* they may describe a failure */
    BOUNDARY_PASSED,      /* a test or a whole run printed them, and then passed */
    BOUNDARY_MAYBE_PASSED /* something passed, but it may not have printed them */
};

struct exception_blocks_handler {
    /* Receives each block. `test` is the name in the block's heading, or NULL. */
    void (*block)(const char *test, const char *text, void *context);
    void (*boundary)(enum test_boundary boundary, void *context);
    /* Receives the reason for each skip. `test` may be NULL. */
    void (*skip)(const char *test, const char *reason, void *context);
    void *context;
};

/* Start with a zeroed struct and a handler. */
struct exception_blocks {
    struct exception_blocks_handler handler;
    struct buffer text;
    struct buffer test;
    size_t kept_length; /* how much of a long block's start is kept */
    bool has_exception, has_comparison, in_traceback, in_marked_lines, is_chained;
    bool in_ignored_section; /* in a part of pytest's output that lists no failures */
    bool is_running;         /* a test or a run has started and has not ended */
    struct buffer skip, skipped_test;
    bool skip_continues; /* the next line may hold the rest of the reason */
};

/* Adds a line, from which the caller has removed prefixes and colour codes. */
void exception_blocks_add(struct exception_blocks *blocks, const char *line);
/* Passes the last block to the handler, and frees the buffers. */
void exception_blocks_finish(struct exception_blocks *blocks);
