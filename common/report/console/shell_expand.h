/*
 * Approximates what a shell does to a script before it splits the commands into words, so that a
 * runner's options can be found however the script supplies them. Nothing is executed.
 */
#pragma once

#include "common/util/map.h"
#include "common/util/mem.h"

/*
 * Returns the script with continued lines joined, comments and assignment statements removed, and
 * variables replaced by their values. The caller frees the result.
 *
 * Stores each assigned value in `variables` under its name; the caller frees the values with
 * free(). It is unknown which branch of a script ran, so a variable that is assigned several times
 * holds all of its values, separated by spaces.
 */
char *shell_expand(const char *script, struct map *variables) NEVER_NULL;
