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
#define PATIENCE (30 * SECOND)
#define RECHECK 50

struct sweep {
    struct strings marks; /* how a variable of the job's begins */
    loop_callback *done;
    void *context;
};

static bool is_marked(const struct sweep *sweep, int64_t id)
{
    struct buffer strings = {0};
    bool marked = false;
    processes_read_environment(id, &strings);
    for (size_t at = 0; !marked && at < strings.length; at += strlen(strings.data + at) + 1) {
        for (size_t i = 0; i < sweep->marks.count; i++)
            marked |= text_starts_with(strings.data + at, sweep->marks.items[i]);
    }
    buffer_free(&strings);
    return marked;
}

static bool signal_marked(const struct sweep *sweep, int signal_number)
{
    struct map table = {0};
    struct map_cursor cursor = {0};
    bool found = false;
    processes_list(&table);
    for (const struct process_entry *entry; (entry = map_next(&table, &cursor));) {
        if (!entry->ended && is_marked(sweep, entry->id))
            found |= kill((pid_t)entry->id, signal_number) == 0;
    }
    map_free(&table, free);
    return found;
}

/* Off the loop, since reading the environment of a process that is stuck in a driver can block. */
static void end_marked(void *context)
{
    int64_t start = clock_monotonic();
    int signal_number = SIGTERM;
    /* Two empty looks in a row: a process that is forking or in exec can slip through one. */
    for (int empty = 0; empty < 2 && clock_monotonic() - start < PATIENCE;) {
        empty = signal_marked(context, signal_number) ? 0 : empty + 1;
        uv_sleep(RECHECK);
        signal_number = clock_monotonic() - start > GRACE ? SIGKILL : 0;
    }
}

static void on_swept(void *context)
{
    struct sweep *sweep = context;
    if (sweep->done)
        sweep->done(sweep->context);
    strings_free(&sweep->marks);
    free(sweep);
}

struct sweep *sweep_start(uv_loop_t *loop, const char *workspace, loop_callback *done,
                          void *context)
{
    struct sweep *sweep = mem_alloc(sizeof(*sweep));
    *sweep = (struct sweep){.done = done, .context = context};
    strings_take(&sweep->marks, mem_printf("HOME=%s/", workspace));
    strings_take(&sweep->marks, mem_printf("TMPDIR=%s/", workspace));
    loop_run_task(loop, end_marked, on_swept, sweep);
    return sweep;
}

void sweep_forget(struct sweep *sweep)
{
    if (sweep)
        sweep->done = NULL;
}
