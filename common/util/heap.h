/*
 * An intrusive binary min-heap: each node is embedded in the struct that owns it. Any node can be
 * removed in O(log n).
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/util/vec.h"

/* Nodes are ordered by key and then by tie. Set both only while the node is not in a heap. */
struct heap_node {
    int64_t key;
    int64_t tie;
    size_t position; /* the 1-based index in the heap, or 0 if the node is not in a heap */
};

/* A zeroed struct is empty. */
struct heap {
    struct vec nodes; /* in level order, so early entries are among the smallest */
};

bool heap_before(const struct heap_node *a, const struct heap_node *b);
void heap_insert(struct heap *heap, struct heap_node *node);
/* Does nothing if the node is not in a heap. */
void heap_remove(struct heap *heap, struct heap_node *node);
/* Returns the smallest node, or NULL if the heap is empty. */
struct heap_node *heap_first(const struct heap *heap);
void heap_free(struct heap *heap);
