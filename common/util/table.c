#include "common/util/table.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/util/text.h"

#define GAP 2
#define NARROWEST_CUT 8

struct cell {
    enum style style;
    char *text;
};

struct column {
    size_t width;
    bool right;
};

bool stream_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && !text_equal(getenv("TERM"), "dumb");
}

bool stream_has_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    return stream_is_terminal(stream) && !(no_colour && *no_colour);
}

static struct winsize terminal_size(FILE *stream)
{
    struct winsize size = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &size);
    return size;
}

size_t terminal_width(FILE *stream)
{
    return terminal_size(stream).ws_col;
}

size_t terminal_height(FILE *stream)
{
    return terminal_size(stream).ws_row;
}

void style_add(struct buffer *out, bool colour, enum style style, const char *text)
{
    static const char *const codes[] = {NULL, "32", "31", "33", "2", "1"};
    char *safe = text_printable(text);
    if (colour && style != STYLE_PLAIN)
        buffer_printf(out, "\033[%sm%s\033[0m", codes[style], safe);
    else
        buffer_add(out, safe);
    free(safe);
}

static void add_cell(struct vec *cells, enum style style, const char *text)
{
    struct cell *cell = mem_alloc(sizeof(*cell));
    *cell = (struct cell){style, text_printable(text)};
    vec_push(cells, cell);
}

void table_add(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = mem_vprintf(format, arguments);
    va_end(arguments);
    add_cell(&table->cells, style, text);
    free(text);
}

/* Narrows the widest column, one step at a time, until the table fits in width. */
static void fit(struct column *columns, size_t count, size_t width)
{
    for (;;) {
        size_t total = 0;
        struct column *widest = &columns[0];
        for (size_t i = 0; i < count; i++) {
            total += columns[i].width + (i ? GAP : 0);
            widest = columns[i].width > widest->width ? &columns[i] : widest;
        }
        if (!width || total <= width || widest->width <= NARROWEST_CUT)
            return;
        widest->width--;
    }
}

static void render_cell(const struct cell *cell, const struct column *column, bool last,
                        struct buffer *out, bool colour)
{
    char *text =
        text_width(cell->text) <= column->width
            ? mem_strdup(cell->text)
            : mem_printf("%.*s…", (int)text_length_for_width(cell->text, column->width - 1),
                         cell->text);
    int padding = (int)(column->width - text_width(text));
    buffer_printf(out, "%*s", column->right ? padding : 0, "");
    style_add(out, colour, cell->style, text);
    buffer_printf(out, "%*s", GAP + (column->right ? 0 : padding), "");
    free(text);
    if (!last)
        return;
    while (out->length && out->data[out->length - 1] == ' ')
        buffer_truncate(out, out->length - 1);
    buffer_add(out, "\n");
}

void table_render(struct table *table, struct buffer *out, bool colour, size_t width)
{
    struct strings headings = {0};
    struct vec cells = {0};
    strings_split(&headings, table->headings, '|');
    size_t count = headings.count;
    struct column *columns = mem_alloc(count * sizeof(*columns));
    for (size_t i = 0; i < count; i++) {
        columns[i].right = headings.items[i][0] == '>';
        add_cell(&cells, STYLE_DIM, headings.items[i] + columns[i].right);
    }
    for (size_t i = 0; i < table->cells.count; i++)
        vec_push(&cells, table->cells.items[i]);

    for (size_t i = 0; count && i < cells.count; i++) {
        size_t length = text_width(((const struct cell *)cells.items[i])->text);
        if (length > columns[i % count].width)
            columns[i % count].width = length;
    }
    fit(columns, count, width);
    for (size_t i = 0; count && i < cells.count; i++) {
        struct cell *cell = cells.items[i];
        render_cell(cell, &columns[i % count], (i + 1) % count == 0, out, colour);
        free(cell->text);
        free(cell);
    }
    free(columns);
    vec_free(&cells);
    vec_free(&table->cells);
    strings_free(&headings);
}

void table_print(struct table *table)
{
    struct buffer out = {0};
    table_render(table, &out, stream_has_colour(stdout), terminal_width(stdout));
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
}
