#include "server/metrics/exposition.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/util/text.h"

#define VALUE_LIMIT 200

void exposition_add_label(struct buffer *labels, const char *name, const char *value)
{
    char cut[VALUE_LIMIT + 1];
    text_copy_truncated(cut, sizeof(cut), value);
    char *line = text_printable(cut);
    buffer_separate(labels, ",");
    buffer_add(labels, name);
    buffer_add(labels, "=\"");
    for (const char *at = line; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_add_char(labels, '\\');
        buffer_add_char(labels, *at);
    }
    buffer_add_char(labels, '"');
    free(line);
}

void exposition_begin(struct exposition *out, const char *type, const char *name, const char *help)
{
    out->family = name;
    buffer_printf(&out->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_line(struct exposition *out, const char *suffix, const char *labels,
                     const char *name, const char *value, double number)
{
    struct buffer all = {0};
    buffer_add(&all, labels);
    if (name)
        exposition_add_label(&all, name, value);
    buffer_printf(&out->text, all.length ? "%s%s{%s} %.15g\n" : "%s%s%s %.15g\n", out->family,
                  suffix, buffer_text(&all), number);
    buffer_free(&all);
}

void exposition_sample(struct exposition *out, const char *labels, const char *name,
                       const char *value, double number)
{
    add_line(out, "", labels, name, value, number);
}

void exposition_histogram(struct exposition *out, const char *labels,
                          const struct histogram *histogram, const struct histogram_scale *scale)
{
    int64_t count = 0;
    for (int i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        char bound[32] = "+Inf";
        if (i < HISTOGRAM_BOUNDS)
            snprintf(bound, sizeof(bound), "%g", scale->bounds[i]);
        count += histogram->counts[i];
        add_line(out, "_bucket", labels, "le", bound, (double)count);
    }
    add_line(out, "_sum", labels, NULL, NULL, histogram->sum);
    add_line(out, "_count", labels, NULL, NULL, (double)count);
}

void exposition_single(struct exposition *out, const char *type, const char *name, const char *help,
                       double number)
{
    exposition_begin(out, type, name, help);
    exposition_sample(out, "", NULL, NULL, number);
}
