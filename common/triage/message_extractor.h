/*
 * Takes a failure's text apart, into what the program said and what was merely quoted around it.
 * Source lines, arguments, stack frames, warnings, test names and colour codes are left out, since
 * words in them say nothing of the cause.
 */
#pragma once

#include <stdbool.h>

#include "common/util/buffer.h"

#define EXCEPTION_CHAIN_LIMIT 6

/* A zeroed struct is empty. */
struct extracted_messages {
    /* The text of each exception or failed assertion in a chain, the root cause first. */
    struct buffer exceptions[EXCEPTION_CHAIN_LIMIT];
    size_t count;
    struct buffer output;    /* whatever else was printed */
    struct buffer statement; /* the source line at which the root cause was raised */
};

void messages_extract(struct extracted_messages *messages, const char *text);
void messages_free(struct extracted_messages *messages);

/* Each takes a line, which may end with a newline. */

/* Past the name if the line starts as an exception's does ("pkg.SomeError: ..."), or NULL. */
const char *message_skip_exception_name(const char *line);
/* Past pytest's "E" if the line has one, or NULL. */
const char *message_skip_pytest_marker(const char *line);
/* Whether it says that the exception above led to the one below. */
bool message_is_chain_link(const char *line);
/* Whether it opens a failed assertion of GoogleTest, Catch2 or the like. */
bool message_starts_assertion(const char *line);
