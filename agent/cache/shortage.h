/*
 * Tells the agent and its supervisors that one of them has found a shared resource exhausted, since
 * a shortage can be over before each has sampled it. Each resource has a marker file in the agent's
 * data directory. Only its modification time changes, which is possible on a full disk.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "common/util/error.h"

/* The first two equal those of enum disk_resource. */
enum resource { RESOURCE_BYTES, RESOURCE_INODES, RESOURCE_PROCESSES, RESOURCE_COUNT };

bool shortage_create_markers(const char *data_directory, struct error *error);
void shortage_announce(const char *data_directory, enum resource resource);
/* Whether it has been announced since the call that set *seen. The first call only sets that. */
bool shortage_was_announced(const char *data_directory, enum resource resource,
                            struct timespec *seen);
