/*
 * The variants or shards of a suite are unpacked into one workspace. If two hold the same path with
 * other contents, one would be lost and the job would pass without having tested it.
 */
#pragma once

#include "common/protocol/assignment.h"

/* Reads the inputs in the spool. A clash is ERROR_INVALID. */
bool clashes_check(const char *spool, const struct assignment *assignment, struct error *error);
