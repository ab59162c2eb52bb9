#include "agent/os/descendants.h"

#include <stdlib.h>

void descendants_claim(struct descendants *descendants, const struct process_entry *entry)
{
    struct process_entry *copy = mem_alloc(sizeof(*copy));
    *copy = *entry;
    free(map_remove_id(&descendants->members, entry->id));
    map_put_id(&descendants->members, entry->id, copy);
}

void descendants_claim_session(struct descendants *descendants, int64_t session)
{
    static char present;
    map_put_id(&descendants->sessions, session, &present);
}

static bool is_remembered(const struct descendants *before, const struct process_entry *entry)
{
    const struct process_entry *member = map_get_id(&before->members, entry->id);
    return member && member->started == entry->started;
}

/* A session has its founder's id, which passes to a stranger once the session is empty. */
static bool session_is_remembered(const struct descendants *before, const struct map *table,
                                  int64_t session)
{
    const struct process_entry *founder = map_get_id(table, session);
    return map_get_id(&before->sessions, session) && (!founder || is_remembered(before, founder));
}

static bool follows_from(const struct descendants *now, const struct process_entry *entry,
                         const struct map *spared)
{
    if (entry->parent == now->root)
        return !spared || !map_get_id(spared, entry->id);
    return map_get_id(&now->members, entry->parent) || map_get_id(&now->sessions, entry->session);
}

/* Returns whether it found a new member, which may lead to more. */
static bool grow(struct descendants *now, const struct descendants *before, const struct map *table,
                 const struct map *spared)
{
    size_t count = now->members.count;
    struct map_cursor cursor = {0};
    for (const struct process_entry *entry; (entry = map_next(table, &cursor));) {
        if (entry->id == now->root || map_get_id(&now->members, entry->id))
            continue;
        bool in_session = session_is_remembered(before, table, entry->session);
        if (!in_session && !is_remembered(before, entry) && !follows_from(now, entry, spared))
            continue;
        descendants_claim(now, entry);
        if (in_session || entry->session == entry->id)
            descendants_claim_session(now, entry->session);
    }
    return now->members.count > count;
}

void descendants_update(struct descendants *descendants, const struct map *table, const struct map *spared)
{
    struct descendants now = {.root = descendants->root};
    while (grow(&now, descendants, table, spared))
        continue;
    descendants_clear(descendants);
    *descendants = now;
}

void descendants_clear(struct descendants *descendants)
{
    map_free(&descendants->members, free);
    map_free(&descendants->sessions, NULL);
    *descendants = (struct descendants){.root = descendants->root};
}
