/* What build services, containers, launchers and mail put before each line of a log. */
#pragma once

#include <stddef.h>

#define PREFIX_LIMIT 160

/* What earlier lines showed. Start with a zeroed struct. */
struct log_prefix {
    int quotes;                 /* how deeply the last line was quoted */
    int gap;                    /* the spaces after a prefix: 1 or 2, or 0 until one is seen */
    char learned[PREFIX_LIMIT]; /* an example of this log's own prefix */
};

/* Past the line's prefixes, with its indentation kept. Sets *channel to N if one is "N: ". */
const char *log_prefix_skip(struct log_prefix *prefix, const char *text, int *channel);
/* From now on, also skips what differs from this example in its numbers alone. */
void log_prefix_learn(struct log_prefix *prefix, const char *example, size_t length);
