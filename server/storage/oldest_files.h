/* Finds the oldest files of a store whose files lie one folder down. Blocking; for any thread. */
#pragma once

#include <stdbool.h>

#include "common/util/heap.h"

struct old_file {
    struct heap_node node;
    int64_t modified; /* wall clock */
    int64_t size;
    char path[];
};

struct oldest {
    struct vec files; /* of struct old_file, the oldest last */
    int64_t total;    /* the size of all, listed or not */
    bool partial;     /* there were more than the limit */
};

typedef bool oldest_filter(const char *name, const void *context);

/* wanted is given a file's name without its folder. */
struct oldest oldest_find(const char *folder, oldest_filter *wanted, const void *context,
                          size_t limit);
void oldest_free(struct oldest *oldest);
