/* What the system tells of its processes, and does for a supervisor. Each system has a back end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <sys/stat.h>
#include <sys/types.h>

#include "common/util/buffer.h"
#include "common/util/map.h"

struct process_entry {
    int64_t id;
    int64_t parent;
    int64_t session;
    int64_t started; /* in the system's own unit; tells apart the processes that have had an id */
    bool ended;      /* and waits for its parent to notice */
    int64_t tasks;   /* how much of a limit on processes it takes: on Linux, its threads */
};

/* Adds an entry for each process, under its id. Release them with map_free(table, free). */
void processes_list(struct map *table);

/* Whether a signal or a debugger has stopped the process. */
bool processes_is_stopped(int64_t id);

/* Appends NUL-ended strings that include the variables a process began with, if we may see them. */
void processes_read_environment(int64_t id, struct buffer *strings);

/*
 * Calls visit once for each open descriptor of a file that has been deleted, with the path that the
 * file had, as far as the system tells us.
 */
void processes_visit_deleted_files(void (*visit)(const char *path, const struct stat *status,
                                                 void *context),
                                   void *context);

/* Asks that orphans below this process become its own children. Returns whether they will. */
bool processes_adopt_orphans(void);

/* Asks that this process be killed when its parent ends, where the system can. */
void processes_die_with_parent(void);
