/* Reads how much space and how many inodes a file system has left. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum disk_resource { DISK_BYTES, DISK_INODES, DISK_RESOURCE_COUNT };

/* A capacity is 0 if the file system has no such limit, or does not report it. */
struct disk_state {
    int64_t capacity[DISK_RESOURCE_COUNT];
    int64_t available[DISK_RESOURCE_COUNT];
};

struct disk_state disk_state_read(const char *dir);
/* Returns whether so little is left that writes may fail. */
bool disk_state_is_exhausted(const struct disk_state *state, enum disk_resource resource);
