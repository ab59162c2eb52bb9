/* Writes Prometheus's text format, version 0.0.4. */
#pragma once

#include "common/util/buffer.h"
#include "common/util/histogram.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* A zeroed struct is empty. The caller frees the text. */
struct exposition {
    struct buffer text;
    const char *family;
};

/* Appends name="value" to a list of labels. The value may be any bytes. A long one is cut. */
void exposition_add_label(struct buffer *labels, const char *name, const char *value);

/* Starts a metric family for the samples that follow. name must stay valid until the next call. */
void exposition_begin(struct exposition *out, const char *type, const char *name, const char *help);
/* Writes a sample. labels may be empty. Unless name is NULL, name="value" is appended to them. */
void exposition_sample(struct exposition *out, const char *labels, const char *name,
                       const char *value, double number);
void exposition_histogram(struct exposition *out, const char *labels,
                          const struct histogram *histogram, const struct histogram_scale *scale);
/* Writes a metric family that has one sample and no labels. */
void exposition_single(struct exposition *out, const char *type, const char *name, const char *help,
                       double number);
