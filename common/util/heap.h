/* A priority queue of nodes embedded in their owners, any of which can be removed in O(log n). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/util/vec.h"

/* The lowest key comes first, then the lowest tie. Set both while the node is in no heap. */
struct heap_node {
    int64_t key;
    int64_t tie;
    size_t position; /* from 1; 0 while in no heap */
};

/* A zeroed struct is empty. */
struct heap {
    struct vec nodes; /* level by level, so those near the start are near their turn */
};

bool heap_before(const struct heap_node *a, const struct heap_node *b);
void heap_insert(struct heap *heap, struct heap_node *node);
/* Does nothing to a node that is in no heap. */
void heap_remove(struct heap *heap, struct heap_node *node);
/* NULL if there is none. */
struct heap_node *heap_first(const struct heap *heap);
void heap_free(struct heap *heap);
