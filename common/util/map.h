/* A hash table from strings or ids to pointers. It owns its keys only. A zeroed struct is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* Fast, and no defence against keys that were chosen to collide. */
uint32_t map_stable_hash(const void *key, size_t length);

/* Values are never NULL; a lookup or removal that finds nothing returns NULL. */
void map_put(struct map *map, const char *key, void *value);
void *map_get(const struct map *map, const char *key);
void *map_remove(struct map *map, const char *key);

void map_put_id(struct map *map, int64_t id, void *value);
void *map_get_id(const struct map *map, int64_t id);
void *map_remove_id(struct map *map, int64_t id);

/* Start with a zeroed cursor. Only the value last returned may be removed during the walk. */
struct map_cursor {
    size_t bucket;
    struct map_entry *next;
};
void *map_next(const struct map *map, struct map_cursor *cursor);

/* Calls free_value, unless it is NULL, on each value. */
void map_free(struct map *map, void (*free_value)(void *));
