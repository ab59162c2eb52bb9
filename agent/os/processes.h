/* Reads the process table and sets process attributes. Each system has its own implementation. */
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
    int64_t started; /* in a system-specific unit; distinguishes processes that reuse an id */
    bool ended;      /* it is a zombie */
    int64_t tasks;   /* what it counts towards a process limit: on Linux, its threads */
};

/* Adds an entry for each process, keyed by its id. The caller calls map_free(table, free). */
void processes_list(struct map *table);

/* Returns whether a signal or a debugger has stopped the process. */
bool processes_is_stopped(int64_t id);

/* Appends NUL-terminated strings that include the process's initial environment, if readable. */
void processes_read_environment(int64_t id, struct buffer *strings);

/*
 * Calls visit for each open descriptor of a deleted file, in every accessible process. It
 * passes the path that the file had. On macOS it does nothing.
 */
void processes_visit_deleted_files(void (*visit)(const char *path, const struct stat *status,
                                                 void *context),
                                   void *context);

/* Makes this process a child subreaper. Returns false if the system does not support that. */
bool processes_adopt_orphans(void);

/* Has this process killed when its parent exits, if the system supports that. */
void processes_die_with_parent(void);
