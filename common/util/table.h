/* Terminal output: tables with aligned columns, and colours. */
#pragma once

#include <stdio.h>

#include "common/util/buffer.h"
#include "common/util/vec.h"

enum style { STYLE_PLAIN, STYLE_GOOD, STYLE_BAD, STYLE_WARNING, STYLE_DIM, STYLE_BOLD };

/* The first tests for a terminal that can redraw. The second also requires NO_COLOR to be unset. */
bool stream_is_terminal(FILE *stream);
bool stream_has_colour(FILE *stream);

/* Appends text with its control characters removed. The style applies only if colour is true. */
void style_add(struct buffer *out, bool colour, enum style style, const char *text);

/* Initialise only the headings, such as "JOB|>PASSED". A '>' aligns its column to the right. */
struct table {
    const char *headings;
    struct vec cells; /* row by row */
};

void table_add(struct table *table, enum style style, const char *format, ...) PRINTF_LIKE(3);

/*
 * Appends the table to out and frees its cells. Unless width is 0, the widest columns are truncated
 * until the lines fit in that many terminal columns.
 */
void table_render(struct table *table, struct buffer *out, bool colour, size_t width);
/* Renders the table to standard output and frees its cells. */
void table_print(struct table *table);

/* These return the terminal's size in columns and rows, or 0 if the stream is not a terminal. */
size_t terminal_width(FILE *stream);
size_t terminal_height(FILE *stream);
