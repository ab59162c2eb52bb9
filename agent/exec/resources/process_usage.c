#include "agent/exec/resources/process_usage.h"

#include <stdlib.h>

#include "common/util/vec.h"

#define LIMIT_DIVISOR 4

static void free_children(void *children)
{
    vec_free(children);
    free(children);
}

/* Maps the id of each parent to a struct vec of its children's entries. */
static void index_by_parent(const struct map *table, struct map *index)
{
    struct map_cursor cursor = {0};
    for (struct process_entry *entry; (entry = map_next(table, &cursor));) {
        struct vec *children = map_get_id(index, entry->parent);
        if (!children) {
            children = mem_alloc(sizeof(*children));
            map_put_id(index, entry->parent, children);
        }
        vec_push(children, entry);
    }
}

/* Takes the root's descendants out of the index, so that none is counted twice. */
static int64_t take_descendants(struct map *index, int64_t root)
{
    struct vec pending = {0};
    int64_t count = 0;
    for (struct vec *children = map_remove_id(index, root); children;
         children = vec_pop(&pending)) {
        for (size_t i = 0; i < children->count; i++) {
            const struct process_entry *child = children->items[i];
            struct vec *grandchildren = map_remove_id(index, child->id);
            count += child->tasks;
            if (grandchildren)
                vec_push(&pending, grandchildren);
        }
        free_children(children);
    }
    vec_free(&pending);
    return count;
}

int64_t process_usage_if_cause(const struct map *table, int64_t supervisor, int64_t limit)
{
    const struct process_entry *self = map_get_id(table, supervisor);
    if (!self)
        return 0;
    struct map index = {0};
    index_by_parent(table, &index);
    struct vec *supervisors = map_remove_id(&index, self->parent);
    int64_t own = take_descendants(&index, supervisor);
    bool is_cause = own >= limit / LIMIT_DIVISOR;
    for (size_t i = 0; is_cause && i < supervisors->count; i++)
        is_cause =
            take_descendants(&index, ((struct process_entry *)supervisors->items[i])->id) <= own;
    free_children(supervisors);
    map_free(&index, free_children);
    return is_cause ? own : 0;
}
