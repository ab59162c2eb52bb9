#include "agent/os/descendants.h"

#include <stdlib.h>

void descendants_add(struct descendants *descendants, const struct process_entry *entry)
{
    struct process_entry *copy = mem_alloc(sizeof(*copy));
    *copy = *entry;
    free(map_remove_id(&descendants->members, entry->id));
    map_put_id(&descendants->members, entry->id, copy);
}

void descendants_add_session(struct descendants *descendants, int64_t session)
{
    static char present;
    map_put_id(&descendants->sessions, session, &present);
}

static bool was_member(const struct descendants *before, const struct process_entry *entry)
{
    const struct process_entry *member = map_get_id(&before->members, entry->id);
    return member && member->started == entry->started;
}

/* A session's id is its leader's process id, which can be reused once the session is empty. */
static bool was_member_session(const struct descendants *before, const struct map *table,
                               int64_t session)
{
    const struct process_entry *leader = map_get_id(table, session);
    return map_get_id(&before->sessions, session) && (!leader || was_member(before, leader));
}

static bool is_related(const struct descendants *now, const struct process_entry *entry,
                       const struct map *excluded)
{
    if (entry->parent == now->root)
        return !excluded || !map_get_id(excluded, entry->id);
    return map_get_id(&now->members, entry->parent) || map_get_id(&now->sessions, entry->session);
}

/* Returns whether it found a new member, in which case another pass may find more. */
static bool add_new_members(struct descendants *now, const struct descendants *before,
                            const struct map *table, const struct map *excluded)
{
    size_t count = now->members.count;
    struct map_cursor cursor = {0};
    for (const struct process_entry *entry; (entry = map_next(table, &cursor));) {
        if (entry->id == now->root || map_get_id(&now->members, entry->id))
            continue;
        bool in_session = was_member_session(before, table, entry->session);
        if (!in_session && !was_member(before, entry) && !is_related(now, entry, excluded))
            continue;
        descendants_add(now, entry);
        if (in_session || entry->session == entry->id)
            descendants_add_session(now, entry->session);
    }
    return now->members.count > count;
}

void descendants_update(struct descendants *descendants, const struct map *table,
                        const struct map *excluded)
{
    struct descendants now = {.root = descendants->root};
    while (add_new_members(&now, descendants, table, excluded))
        continue;
    descendants_clear(descendants);
    *descendants = now;
}

void descendants_clear(struct descendants *descendants)
{
    map_free(&descendants->members, free);
    map_free(&descendants->sessions, NULL);
}
