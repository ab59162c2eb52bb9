/* A suite's `matrix`: lists of values for variables, each combination of which is a variant. */
#pragma once

#include "common/config/document.h"

#define MATRIX_LIMIT 256

/*
 * The variants, as an array of objects that map each variable to one value; or NULL. Variables are
 * in name order, so that a variant's name does not depend on how the file is laid out.
 */
json_t *matrix_expand(const struct document *document, const json_t *matrix, struct error *error);

/* "[OPT=2,PRECISION=fp16]", for the caller to free; "" for NULL. */
char *matrix_suffix(const json_t *variant) NEVER_NULL;
/* Whether the variables that both have are equal. Either may be NULL. */
bool matrix_agree(const json_t *variant, const json_t *other);
/* Whether the variant has each value in a suffix, which may leave variables out or reorder them. */
bool matrix_matches(const json_t *variant, const char *suffix);
