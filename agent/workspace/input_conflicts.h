/*
 * The artifacts of a suite's variants or shards are unpacked into one workspace. If two of them
 * have different contents under the same path, one would be overwritten and the job could pass
 * without having tested it. This module detects that.
 */
#pragma once

#include "common/protocol/assignment.h"

/* Reads the inputs in the spool. A conflict is ERROR_INVALID. */
bool input_conflicts_check(const char *spool, const struct assignment *assignment,
                           struct error *error);
