/* Removes the prefixes that CI services, containers, launchers and mail add to a log's lines. */
#pragma once

#include <stddef.h>

#define PREFIX_LIMIT 160

/* The state that is carried between lines. Start with a zeroed struct. */
struct log_prefix {
    int quotes;                 /* the mail quoting depth of the previous line */
    int gap;                    /* the spaces after a prefix: 1 or 2, or 0 until one is seen */
    char learned[PREFIX_LIMIT]; /* an example of this log's own prefix */
};

/* Returns the line after its prefixes, with its indentation. Sets *channel to N for "N: ". */
const char *log_prefix_skip(struct log_prefix *prefix, const char *text, int *channel);
/* Makes later calls also skip any prefix that differs from this example only in its numbers. */
void log_prefix_learn(struct log_prefix *prefix, const char *example, size_t length);
