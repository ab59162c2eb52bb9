/*
 * Takes a failure's text apart, into what the program said and what was merely quoted around it.
 * Source lines, arguments, stack frames, warnings, test names and colour codes are left out, since
 * words in them say nothing of the cause.
 */
#pragma once

#include <stdbool.h>

#include "common/util/buffer.h"

#define SPEECH_CHAIN_LIMIT 6

/* A zeroed struct is empty. */
struct speech {
    /* The text of each exception or failed assertion in a chain, the root cause first. */
    struct buffer raised[SPEECH_CHAIN_LIMIT];
    size_t count;
    struct buffer output;    /* whatever else was printed */
    struct buffer statement; /* the source line at which the root cause was raised */
};

void speech_read(struct speech *speech, const char *text);
void speech_free(struct speech *speech);

/* Each takes a line, which may end with a newline. */

/* Past the name if the line starts as an exception's does ("pkg.SomeError: ..."), or NULL. */
const char *speech_exception_name(const char *line);
/* Past pytest's "E" if the line has one, or NULL. */
const char *speech_after_error_mark(const char *line);
/* Whether it says that the exception above led to the one below. */
bool speech_is_chain_link(const char *line);
/* Whether it opens a failed assertion of GoogleTest, Catch2 or the like. */
bool speech_opens_assertion(const char *line);
