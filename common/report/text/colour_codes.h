/*
 * Removes terminal codes from a log's lines: whole ones, those whose escape byte is spelt out or
 * replaced (^[, \x1b, \033, #x1B, U+FFFD, ...), and colour codes that lost it altogether.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What earlier lines showed. Start with a zeroed struct. */
struct colour_state {
    bool has_bare_codes; /* this log lost its escape bytes */
    bool is_on;          /* such a code awaits its reset */
};

/* In place. Returns the new length. */
size_t colour_codes_strip(struct colour_state *colour, char *text);
