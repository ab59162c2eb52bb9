/*
 * Detects damage to a spool's test results. The supervisor records their checksum in the outcome,
 * and the agent computes it again before it sends them.
 */
#pragma once

#include "common/util/checksum.h"

/* A spool without the file has the checksum of no bytes. On failure errno says why. */
bool results_file_checksum(const char *spool, struct checksum *checksum);
