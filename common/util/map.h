/*
 * A hash table from strings or ids to pointers. It copies its keys and does not own its values. A
 * zeroed struct is empty.
 *
 * The hash is keyed with a random key for each process, so users cannot choose keys that collide.
 * Iteration follows the order of insertion, so no behaviour depends on that key.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
    struct map_entry *oldest, *newest;
};

/*
 * A value must not be NULL, because a lookup or a removal returns NULL for an absent key. Replacing
 * a key's value keeps its place in the order of iteration.
 */
void map_put(struct map *map, const char *key, void *value);
void *map_get(const struct map *map, const char *key);
void *map_remove(struct map *map, const char *key);

void map_put_id(struct map *map, int64_t id, void *value);
void *map_get_id(const struct map *map, int64_t id);
void *map_remove_id(struct map *map, int64_t id);

struct map_cursor {
    bool started;
    struct map_entry *next;
};

/*
 * Returns the next value, or NULL at the end. Start with a zeroed cursor. During the iteration,
 * only the entry that was returned last may be removed, and a new entry may or may not be visited.
 */
void *map_next(const struct map *map, struct map_cursor *cursor);

/* Empties the map. Calls free_value on each value, unless free_value is NULL. */
void map_free(struct map *map, void (*free_value)(void *));

/* Returns the table's own hash (SipHash-2-4). It differs between processes, so never store it. */
uint32_t map_keyed_hash(const void *key, size_t length);
/* Returns a hash that is the same in every process on every machine. Collisions are easy to make.
 */
uint32_t map_stable_hash(const void *key, size_t length);
