/*
 * The lines of a log as its program printed them, whatever stored or forwarded it since: in UTF-8,
 * without colour codes (colour.h), line prefixes (prefix.h) or trailing space. It streams, in
 * constant memory.
 *
 *     struct text_source source = {.fd = fd};
 *     struct log_lines lines = {&source};
 *     for (struct line line; log_lines_next(&lines, &line);)
 *         use(line.text);
 *     log_lines_free(&lines);
 *     return text_source_close(&source, error);
 */
#pragma once

#include "common/report/text/colour_codes.h"
#include "common/report/text/log_prefix.h"
#include "common/report/text/text_source.h"

/* A longer line comes in pieces, of which the last is at least half this long. */
#define LINE_LIMIT 32768

/* Valid until the next line is read. */
struct line {
    const char *text; /* with its indentation */
    size_t length;
    const char *body; /* past the indentation */
    int channel;      /* 12 after "12: ", as CTest marks a test's output; otherwise -1 */
    bool overwritten; /* a carriage return follows, so a terminal shows the next in its place */
    bool continued;   /* it is a later piece of a long line */
    bool unfinished;  /* no line break follows: more pieces do, or the input ends */
};

/* Start with a zeroed struct and a source, which stays the caller's. */
struct log_lines {
    struct text_source *source;
    size_t at;           /* in the source's text */
    bool in_long_line;   /* the last piece was not the end of its line */
    bool has_line_feeds; /* without any, a carriage return is a line break */
    struct colour_state colour;
    struct log_prefix prefix;
    struct buffer line;
};

/* False at the end of the input. */
bool log_lines_next(struct log_lines *lines, struct line *line);
/* The line proves to start at `start`: takes what is before it off this line and the like of it off
 * later ones. For a prefix that is in no table. */
void log_lines_learn_prefix(struct log_lines *lines, struct line *line, const char *start);
void log_lines_free(struct log_lines *lines);
