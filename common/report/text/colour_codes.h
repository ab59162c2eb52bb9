/* Removes terminal escape sequences from a log's lines. It also removes colour codes whose escape
 * byte was written as text or replaced (^[, \x1b, \033, #x1B, U+FFFD and others), or was lost. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The state that is carried between lines. Start with a zeroed struct. */
struct colour_state {
    bool has_bare_codes; /* this log has lost its escape bytes */
    bool is_on;          /* such a code has set a colour, and its reset has not been seen */
};

/* Removes the codes in place. Returns the new length. */
size_t colour_codes_strip(struct colour_state *colour, char *text);
