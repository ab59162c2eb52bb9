/*
 * Extracts the program's own messages from a failure's text. Source lines, arguments, stack frames,
 * warnings, test names and colour codes are dropped, because words in them say nothing about the
 * cause.
 */
#pragma once

#include <stdbool.h>

#include "common/util/buffer.h"

#define EXCEPTION_CHAIN_LIMIT 6

/* A zeroed struct is empty. */
struct extracted_messages {
    /* The text of each exception or failed assertion in a chain, with the root cause first. */
    struct buffer exceptions[EXCEPTION_CHAIN_LIMIT];
    size_t count;
    struct buffer output;    /* everything else that the program printed */
    struct buffer statement; /* the source line at which the root cause was raised */
};

void messages_extract(struct extracted_messages *messages, const char *text);
void messages_free(struct extracted_messages *messages);

/* Each function below takes one line, which may end with a newline. */

/* If the line starts like "pkg.SomeError: ...", returns the end of that name. Otherwise NULL. */
const char *message_skip_exception_name(const char *line);
/* Returns the text after pytest's "E" marker, or NULL if the line has none. */
const char *message_skip_pytest_marker(const char *line);
/* Returns whether the line says that the exception above it led to the one below. */
bool message_is_chain_link(const char *line);
/* Returns whether the line starts a failed assertion in the style of GoogleTest or Catch2. */
bool message_starts_assertion(const char *line);
