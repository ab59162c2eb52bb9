/* A suite's `matrix` lists values for variables. Each combination of values is one variant. */
#pragma once

#include "common/config/document.h"

#define MATRIX_LIMIT 256

/*
 * Returns the variants as an array of objects that map each variable to one value, or NULL on
 * error. The variables are sorted by name, so a variant's name does not depend on the file's
 * layout.
 */
json_t *matrix_expand(const struct document *document, const json_t *matrix, struct error *error);

/* Returns text such as "[OPT=2,PRECISION=fp16]", or "" for NULL. The caller frees it. */
char *matrix_suffix(const json_t *variant) NEVER_NULL;
/* Whether the variables that both have are equal. Either may be NULL. */
bool matrix_agree(const json_t *variant, const json_t *other);
/* Whether the variant has each value in a suffix, which may leave variables out or reorder them. */
bool matrix_matches(const json_t *variant, const char *suffix);
