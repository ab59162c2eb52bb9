/*
 * Finds the oldest files in the subdirectories of a directory, for retention. It blocks, and is
 * safe on any thread.
 */
#pragma once

#include <stdbool.h>

#include "common/util/heap.h"

struct old_file {
    struct heap_node node;
    int64_t modified; /* wall clock */
    int64_t size;
    char path[];
};

struct oldest_files {
    struct vec files; /* of struct old_file, with the oldest last */
    int64_t total;    /* the size of all matching files, including unlisted ones */
    bool partial;     /* there were more files than the limit */
};

typedef bool oldest_files_filter(const char *name, const void *context);

/* wanted() receives each file's name without its directory. */
struct oldest_files oldest_files_find(const char *dir, oldest_files_filter *wanted,
                                      const void *context, size_t limit);
void oldest_files_free(struct oldest_files *oldest);
