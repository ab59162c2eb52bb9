#include "common/util/map.h"

#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/mem.h"

struct map_entry {
    struct map_entry *next;          /* in the same bucket */
    struct map_entry *older, *newer; /* in the order of insertion */
    void *value;
    uint32_t hash;
    uint32_t length;
    unsigned char key[];
};

static unsigned char hash_key[crypto_shorthash_KEYBYTES];

static void choose_hash_key(void)
{
    crypto_shorthash_keygen(hash_key);
}

uint32_t map_keyed_hash(const void *key, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned char bytes[crypto_shorthash_BYTES];
    uint32_t hash;
    pthread_once(&once, choose_hash_key);
    crypto_shorthash(bytes, key, length, hash_key);
    memcpy(&hash, bytes, sizeof(hash));
    return hash;
}

/* Some stable hashes become part of test names, so they must not depend on the byte order. */
static uint64_t little_endian(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

/* Mixes eight bytes at a time, and then the rest with FNV-1a. */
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

/* Returns the link that points to the key's entry, or else the NULL link that ends its bucket. */
static struct map_entry **find(const struct map *map, const void *key, size_t length, uint32_t hash)
{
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
    for (struct map_entry *entry = map->oldest; entry; entry = entry->newer) {
        entry->next = buckets[entry->hash & (count - 1)];
        buckets[entry->hash & (count - 1)] = entry;
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

static void put(struct map *map, const void *key, size_t length, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    uint32_t hash = map_keyed_hash(key, length);
    struct map_entry **link = find(map, key, length, hash);
    if (!*link) {
        struct map_entry *entry = mem_alloc(sizeof(*entry) + length);
        entry->hash = hash;
        entry->length = (uint32_t)length;
        memcpy(entry->key, key, length);
        entry->older = map->newest;
        *(map->newest ? &map->newest->newer : &map->oldest) = entry;
        map->newest = entry;
        *link = entry;
        map->count++;
    }
    (*link)->value = value;
}

static void *get(const struct map *map, const void *key, size_t length)
{
    const struct map_entry *entry =
        map->count ? *find(map, key, length, map_keyed_hash(key, length)) : NULL;
    return entry ? entry->value : NULL;
}

static void *take(struct map *map, const void *key, size_t length)
{
    if (!map->count)
        return NULL;
    struct map_entry **link = find(map, key, length, map_keyed_hash(key, length));
    struct map_entry *entry = *link;
    if (!entry)
        return NULL;
    void *value = entry->value;
    *link = entry->next;
    *(entry->older ? &entry->older->newer : &map->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &map->newest) = entry->older;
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
    const struct map_entry *entry = cursor->started ? cursor->next : map->oldest;
    if (!entry)
        return NULL;
    *cursor = (struct map_cursor){true, entry->newer};
    return entry->value;
}

void map_free(struct map *map, void (*free_value)(void *))
{
    struct map_entry *entry = map->oldest;
    free(map->buckets);
    *map = (struct map){0};
    while (entry) {
        struct map_entry *newer = entry->newer;
        if (free_value)
            free_value(entry->value);
        free(entry);
        entry = newer;
    }
}
