#include "agent/exec/orphan_killer.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "agent/os/processes.h"
#include "common/os/clock.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "common/util/vec.h"

#define GRACE (2 * SECOND)
#define TIMEOUT (30 * SECOND)
#define POLL_INTERVAL 50

struct orphan_killer {
    struct strings prefixes; /* "HOME=WORKSPACE/" and "TMPDIR=WORKSPACE/" */
    loop_callback *done;
    void *context;
};

static bool belongs_to_job(const struct orphan_killer *killer, int64_t id)
{
    struct buffer strings = {0};
    bool matches = false;
    processes_read_environment(id, &strings);
    for (size_t at = 0; !matches && at < strings.length; at += strlen(strings.data + at) + 1) {
        for (size_t i = 0; i < killer->prefixes.count; i++)
            matches |= text_starts_with(strings.data + at, killer->prefixes.items[i]);
    }
    buffer_free(&strings);
    return matches;
}

static bool signal_orphans(const struct orphan_killer *killer, int signal_number)
{
    struct map table = {0};
    struct map_cursor cursor = {0};
    bool found = false;
    processes_list(&table);
    for (const struct process_entry *entry; (entry = map_next(&table, &cursor));) {
        if (!entry->ended && belongs_to_job(killer, entry->id))
            found |= kill((pid_t)entry->id, signal_number) == 0;
    }
    map_free(&table, free);
    return found;
}

/* This runs on another thread, because reading the environment of a stuck process can block. */
static void kill_orphans(void *context)
{
    int64_t start = clock_monotonic();
    int signal_number = SIGTERM;
    /* A scan can miss a process that is in fork or exec, so it takes two empty scans in a row. */
    for (int empty = 0; empty < 2 && clock_monotonic() - start < TIMEOUT;) {
        empty = signal_orphans(context, signal_number) ? 0 : empty + 1;
        uv_sleep(POLL_INTERVAL);
        signal_number = clock_monotonic() - start > GRACE ? SIGKILL : 0;
    }
}

static void on_finished(void *context)
{
    struct orphan_killer *killer = context;
    if (killer->done)
        killer->done(killer->context);
    strings_free(&killer->prefixes);
    free(killer);
}

struct orphan_killer *orphan_killer_start(uv_loop_t *loop, const char *workspace,
                                          loop_callback *done, void *context)
{
    struct orphan_killer *killer = mem_alloc(sizeof(*killer));
    *killer = (struct orphan_killer){.done = done, .context = context};
    strings_take(&killer->prefixes, mem_printf("HOME=%s/", workspace));
    strings_take(&killer->prefixes, mem_printf("TMPDIR=%s/", workspace));
    loop_run_task(loop, kill_orphans, on_finished, killer);
    return killer;
}

void orphan_killer_detach(struct orphan_killer *killer)
{
    if (killer)
        killer->done = NULL;
}
