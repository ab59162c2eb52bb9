#include "common/util/map.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/mem.h"

struct map_entry {
    struct map_entry *next;
    void *value;
    uint32_t hash;
    uint32_t length;
    unsigned char key[];
};

/* Some hashes end up in tests' names, which must be the same on every machine. */
static uint64_t little_endian(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

/* Eight bytes at a time, then FNV-1a; folded so that the high bits reach the bucket index. */
uint32_t map_stable_hash(const void *key, size_t length)
{
    const unsigned char *bytes = key;
    uint64_t hash = 0xcbf29ce484222325U;
    for (; length > 8; bytes += 8, length -= 8) {
        hash = (hash ^ little_endian(bytes)) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3U;
    return (uint32_t)(hash ^ (hash >> 32));
}

/* The link that points at the key's entry, or the one that ends its bucket. */
static struct map_entry **find(const struct map *map, const void *key, size_t length)
{
    uint32_t hash = map_stable_hash(key, length);
    struct map_entry **link = &map->buckets[hash & (map->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || (*link)->length != length ||
                     memcmp((*link)->key, key, length) != 0))
        link = &(*link)->next;
    return link;
}

static void grow(struct map *map)
{
    size_t count = map->bucket_count ? map->bucket_count * 2 : 4;
    struct map_entry **buckets = mem_alloc(count * sizeof(struct map_entry *));
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct map_entry *entry = map->buckets[i];
            map->buckets[i] = entry->next;
            entry->next = buckets[entry->hash & (count - 1)];
            buckets[entry->hash & (count - 1)] = entry;
        }
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

static void put(struct map *map, const void *key, size_t length, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    struct map_entry **link = find(map, key, length);
    if (!*link) {
        *link = mem_alloc(sizeof(**link) + length);
        (*link)->hash = map_stable_hash(key, length);
        (*link)->length = (uint32_t)length;
        memcpy((*link)->key, key, length);
        map->count++;
    }
    (*link)->value = value;
}

static void *get(const struct map *map, const void *key, size_t length)
{
    const struct map_entry *entry = map->count ? *find(map, key, length) : NULL;
    return entry ? entry->value : NULL;
}

static void *take(struct map *map, const void *key, size_t length)
{
    if (!map->count)
        return NULL;
    struct map_entry **link = find(map, key, length);
    struct map_entry *entry = *link;
    if (!entry)
        return NULL;
    void *value = entry->value;
    *link = entry->next;
    free(entry);
    map->count--;
    return value;
}

void map_put(struct map *map, const char *key, void *value)
{
    put(map, key, strlen(key), value);
}

void *map_get(const struct map *map, const char *key)
{
    return get(map, key, strlen(key));
}

void *map_remove(struct map *map, const char *key)
{
    return take(map, key, strlen(key));
}

void map_put_id(struct map *map, int64_t id, void *value)
{
    put(map, &id, sizeof(id), value);
}

void *map_get_id(const struct map *map, int64_t id)
{
    return get(map, &id, sizeof(id));
}

void *map_remove_id(struct map *map, int64_t id)
{
    return take(map, &id, sizeof(id));
}

void *map_next(const struct map *map, struct map_cursor *cursor)
{
    while (!cursor->next && cursor->bucket < map->bucket_count)
        cursor->next = map->buckets[cursor->bucket++];
    const struct map_entry *entry = cursor->next;
    if (!entry)
        return NULL;
    cursor->next = entry->next;
    return entry->value;
}

void map_free(struct map *map, void (*free_value)(void *))
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct map_entry *entry = map->buckets[i];
            map->buckets[i] = entry->next;
            if (free_value)
                free_value(entry->value);
            free(entry);
        }
    }
    free(map->buckets);
    *map = (struct map){0};
}
