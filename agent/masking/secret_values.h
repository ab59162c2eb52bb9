/* The texts that give a secret away: its value, each of its lines, and each field if it is JSON. */
#pragma once

#include "common/util/vec.h"

/* Adds those that are masked in logs and results. */
void secret_values_to_mask(struct strings *values, const char *secret);

/*
 * Adds those that keep a file from being uploaded. A false match fails a job, so these have 8 bytes
 * or more, and leave out what a secret shares with public files, such as a PEM header.
 */
void secret_values_to_detect(struct strings *values, const char *secret);
