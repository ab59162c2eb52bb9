#include "agent/os/process_tree.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/os/descendants.h"
#include "common/os/clock.h"
#include "common/util/digest.h"
#include "common/util/units.h"
#include "common/util/vec.h"

#define MARK_VARIABLE "CI_FARM_TREE"
#define TRACE_INTERVAL 250

/* A process is the root of one tree at most. */
static struct {
    bool traced;
    struct digest family; /* random, and shared with the roots that we fork */
    struct strings marks; /* "VARIABLE=value": our own, then those inherited */
    struct descendants descendants;
    int64_t next_trace;
} tree;

void process_tree_inherit(pid_t child)
{
    strings_take(&tree.marks, mem_printf(MARK_VARIABLE "=%.16s-%d", tree.family.hex, (int)child));
}

void process_tree_forget(void)
{
    descendants_clear(&tree.descendants);
    strings_free(&tree.marks);
    process_tree_inherit(getpid());
}

void process_tree_adopt_orphans(void)
{
    tree.traced = !processes_adopt_orphans();
    if (!*tree.family.hex)
        tree.family = digest_random();
    tree.descendants.root = getpid();
    process_tree_forget();
}

bool process_tree_is_polled(void)
{
    return tree.traced;
}

void process_tree_enter(void)
{
    setsid();
    processes_die_with_parent();
    if (tree.traced)
        putenv(tree.marks.items[0]);
}

void process_tree_add(pid_t child)
{
    descendants_claim_session(&tree.descendants, child);
    tree.next_trace = clock_monotonic() + TRACE_INTERVAL;
}

static bool is_marked(int64_t id)
{
    struct buffer strings = {0};
    bool marked = false;
    processes_read_environment(id, &strings);
    for (size_t at = 0; !marked && at < strings.length; at += strlen(strings.data + at) + 1)
        marked = strings_contain(&tree.marks, strings.data + at);
    buffer_free(&strings);
    return marked;
}

static void claim_marked(const struct map *table)
{
    const struct process_entry *root = map_get_id(table, tree.descendants.root);
    struct map_cursor cursor = {0};
    for (const struct process_entry *entry; (entry = map_next(table, &cursor));) {
        bool is_older = root && entry->started < root->started;
        if (!is_older && !entry->ended && !map_get_id(&tree.descendants.members, entry->id) &&
            is_marked(entry->id))
            descendants_claim(&tree.descendants, entry);
    }
}

/* Marks are costly to read and do not fade, so they are read only when the answer is needed. */
static void look(const struct map *spared, bool read_marks)
{
    struct map table = {0};
    processes_list(&table);
    descendants_update(&tree.descendants, &table, spared);
    if (read_marks) {
        claim_marked(&table);
        descendants_update(&tree.descendants, &table, spared);
    }
    map_free(&table, free);
}

int64_t process_tree_poll(void)
{
    if (!tree.traced)
        return HOUR;
    int64_t left = tree.next_trace - clock_monotonic();
    if (left > 0)
        return left;
    look(NULL, false);
    tree.next_trace = clock_monotonic() + TRACE_INTERVAL;
    return TRACE_INTERVAL;
}

static size_t signal_members(int signal_number, const struct map *spared)
{
    look(spared, tree.traced);
    size_t count = 0;
    struct map_cursor cursor = {0};
    for (const struct process_entry *entry;
         (entry = map_next(&tree.descendants.members, &cursor));) {
        if (!entry->ended) { /* an orphan's new parent may never collect it */
            kill((pid_t)entry->id, signal_number);
            count++;
        }
    }
    return count;
}

size_t process_tree_signal(int signal_number, const struct map *spared)
{
    /* A table is not read in an instant: a process can fork and end, and neither be in it. */
    size_t count = signal_members(signal_number, spared);
    return count ? count : signal_members(signal_number, spared);
}
