/* Keeps the start and the end of any text in bounded memory. A zeroed struct is empty. */
#pragma once

#include "common/report/text/log_lines.h"
#include "common/util/buffer.h"

struct excerpt {
    struct buffer text; /* the start, followed by at least as much of the end */
};

void excerpt_append(struct excerpt *excerpt, const char *bytes, size_t length);
/* Adds `text`, which is the whole line or its tail, unless a terminal would overwrite the line. */
void excerpt_add_line(struct excerpt *excerpt, const struct line *line, const char *text);
void excerpt_clear(struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);

/* Returns a test's detail: its trace followed by its output. Either may be NULL. If both are long,
 * the trace gets more of the space. The caller frees the result. */
char *excerpt_detail(const struct excerpt *trace, const struct excerpt *output) NEVER_NULL;
