#include "common/util/heap.h"

bool heap_before(const struct heap_node *a, const struct heap_node *b)
{
    return a->key != b->key ? a->key < b->key : a->tie < b->tie;
}

static struct heap_node *node_at(const struct heap *heap, size_t position)
{
    return position <= heap->nodes.count ? heap->nodes.items[position - 1] : NULL;
}

static void set_position(struct heap *heap, struct heap_node *node, size_t position)
{
    heap->nodes.items[position - 1] = node;
    node->position = position;
}

static struct heap_node *first_child(const struct heap *heap, size_t position)
{
    struct heap_node *left = node_at(heap, position * 2);
    struct heap_node *right = node_at(heap, position * 2 + 1);
    return right && heap_before(right, left) ? right : left;
}

/* Fills the hole at position with the node, and sifts it up or down to restore the order. */
static void sift(struct heap *heap, struct heap_node *node, size_t position)
{
    while (position > 1 && heap_before(node, heap->nodes.items[position / 2 - 1])) {
        set_position(heap, heap->nodes.items[position / 2 - 1], position);
        position /= 2;
    }
    struct heap_node *child;
    while ((child = first_child(heap, position)) && heap_before(child, node)) {
        size_t vacated = child->position;
        set_position(heap, child, position);
        position = vacated;
    }
    set_position(heap, node, position);
}

void heap_insert(struct heap *heap, struct heap_node *node)
{
    vec_push(&heap->nodes, node);
    sift(heap, node, heap->nodes.count);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    if (!node->position)
        return;
    struct heap_node *last = vec_pop(&heap->nodes);
    if (last != node)
        sift(heap, last, node->position);
    node->position = 0;
}

struct heap_node *heap_first(const struct heap *heap)
{
    return node_at(heap, 1);
}

void heap_free(struct heap *heap)
{
    vec_free(&heap->nodes);
}
