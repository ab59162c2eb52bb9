/*
 * Lets the agent and its supervisors tell each other that a shared resource has run out, because a
 * shortage can end before each of them has sampled it. Each resource has a marker file in the
 * agent's data directory. Only the file's modification time changes, which works even on a full
 * disk.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "common/util/error.h"

/* The first two values equal those of enum disk_resource. */
enum resource { RESOURCE_BYTES, RESOURCE_INODES, RESOURCE_PROCESSES, RESOURCE_COUNT };

bool shortage_create_markers(const char *data_directory, struct error *error);
void shortage_announce(const char *data_directory, enum resource resource);
/* Returns whether the marker has changed since *seen (false if that is zero), and updates *seen. */
bool shortage_was_announced(const char *data_directory, enum resource resource,
                            struct timespec *seen);
