/* Text in aligned columns, and the colours that terminal output may use. */
#pragma once

#include <stdio.h>

#include "common/util/buffer.h"
#include "common/util/vec.h"

enum style { STYLE_PLAIN, STYLE_GOOD, STYLE_BAD, STYLE_WARNING, STYLE_DIM, STYLE_BOLD };

/* Whether the stream is a terminal that can redraw; and whether NO_COLOR leaves it colours too. */
bool stream_is_terminal(FILE *stream);
bool stream_has_colour(FILE *stream);

/* Adds text, made safe for a terminal, in the style if colour is set. */
void style_add(struct buffer *out, bool colour, enum style style, const char *text);

/* Start with headings alone: "JOB|>PASSED", in which '>' aligns a column to the right. */
struct table {
    const char *headings;
    struct vec cells; /* row by row */
};

void table_add(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3);

/*
 * Adds the lines to out, and frees the cells. Unless width is 0, the widest columns are cut until
 * the lines fit in it.
 */
void table_render(struct table *table, struct buffer *out, bool colour, size_t width);
/* The same, to standard output. */
void table_print(struct table *table);

/* Columns and rows of the terminal at the stream; 0 if it is none. */
size_t terminal_width(FILE *stream);
size_t terminal_height(FILE *stream);
