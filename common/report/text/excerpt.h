/* The start and the end of a text of any length, in bounded memory. A zeroed struct is empty. */
#pragma once

#include "common/report/text/log_lines.h"
#include "common/util/buffer.h"

struct excerpt {
    struct buffer text; /* the start, then at least as much of the end */
};

void excerpt_append(struct excerpt *excerpt, const char *bytes, size_t length);
/* Adds text, which is all or the rest of the line, unless a terminal would overwrite it. */
void excerpt_add_line(struct excerpt *excerpt, const struct line *line, const char *text);
void excerpt_clear(struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);

/* A test's detail, for the caller to free: its trace, then its output. Either may be NULL. Where
 * both are long, the trace gets more of the room. */
char *excerpt_detail(const struct excerpt *trace, const struct excerpt *output) NEVER_NULL;
