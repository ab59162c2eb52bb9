/* Lists the texts that would reveal a secret: its value, its lines, and any JSON fields. */
#pragma once

#include "common/util/vec.h"

/* Adds the texts that are masked in logs and results. */
void secret_values_to_mask(struct strings *values, const char *secret);

/*
 * Adds the texts that prevent a file from being uploaded. A false match fails a job, so these are
 * at least 8 bytes long, and exclude text that public files also contain, such as a PEM header.
 */
void secret_values_to_detect(struct strings *values, const char *secret);
