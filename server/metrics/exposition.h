/* Writes Prometheus's text format, version 0.0.4. */
#pragma once

#include "common/util/buffer.h"
#include "common/util/histogram.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A zeroed struct is empty. The text is the caller's to free. */
struct exposition {
    struct buffer text;
    const char *family;
};

/* Adds name="value" to a list of labels. The value may be any bytes; a long one is cut. */
void exposition_add_label(struct buffer *labels, const char *name, const char *value);

/* Starts a family, to which the samples that follow belong. The name must last until the next. */
void exposition_begin(struct exposition *out, const char *type, const char *name, const char *help);
/* labels may be empty. One more follows them, unless name is NULL. */
void exposition_sample(struct exposition *out, const char *labels, const char *name,
                       const char *value, double number);
void exposition_histogram(struct exposition *out, const char *labels,
                          const struct histogram *histogram, const struct histogram_scale *scale);
/* A family of one sample. */
void exposition_single(struct exposition *out, const char *type, const char *name, const char *help,
                       double number);
