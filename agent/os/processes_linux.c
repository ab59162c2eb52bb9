#include "agent/os/processes.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define ENVIRONMENT_LIMIT (8 * MIB)

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum stat_field {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_SESSION = 6,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
};

static bool read_file(int64_t id, const char *name, int64_t limit, struct buffer *contents)
{
    char path[64];
    struct error gone;
    snprintf(path, sizeof(path), "/proc/%d/%s", (int)id, name);
    return file_read(path, limit, contents, &gone);
}

/* The line is "PID (NAME) STATE NUMBER NUMBER ...". NAME may contain any character. */
static struct process_entry *parse_entry(int64_t id, const char *line)
{
    char *rest = strrchr(line, ')');
    if (!rest || strlen(rest) < strlen(") S 0"))
        return NULL;
    bool zombie = rest[strlen(") ")] == 'Z';
    rest += strlen(") S");
    int64_t fields[STAT_STARTED + 1];
    for (int field = STAT_STATE + 1; field <= STAT_STARTED; field++)
        fields[field] = strtoll(rest, &rest, 10);

    struct process_entry *entry = mem_alloc(sizeof(*entry));
    *entry = (struct process_entry){
        .id = id,
        .parent = fields[STAT_PARENT],
        .session = fields[STAT_SESSION],
        .started = fields[STAT_STARTED],
        .ended = zombie && fields[STAT_THREADS] <= 1, /* the state is only the main thread's */
        .tasks = fields[STAT_THREADS],
    };
    return entry;
}

void processes_list(struct map *table)
{
    struct strings names = {0};
    struct buffer line = {0};
    struct error no_proc;
    file_list("/proc", &names, &no_proc);
    for (size_t i = 0; i < names.count; i++) {
        int64_t id;
        if (!text_to_int(names.items[i], &id))
            continue;
        buffer_truncate(&line, 0);
        struct process_entry *entry =
            read_file(id, "stat", 4 * KIB, &line) ? parse_entry(id, buffer_text(&line)) : NULL;
        if (entry)
            map_put_id(table, id, entry);
    }
    buffer_free(&line);
    strings_free(&names);
}

bool processes_is_stopped(int64_t id)
{
    struct buffer line = {0};
    const char *rest =
        read_file(id, "stat", 4 * KIB, &line) ? strrchr(buffer_text(&line), ')') : NULL;
    bool stopped = rest && (text_starts_with(rest, ") T") || text_starts_with(rest, ") t"));
    buffer_free(&line);
    return stopped;
}

void processes_read_environment(int64_t id, struct buffer *strings)
{
    read_file(id, "environ", ENVIRONMENT_LIMIT, strings);
}

void processes_visit_deleted_files(void (*visit)(const char *path, const struct stat *status,
                                                 void *context),
                                   void *context)
{
    struct strings ids = {0};
    struct error gone;
    file_list("/proc", &ids, &gone);
    for (size_t i = 0; i < ids.count; i++) {
        struct strings descriptors = {0};
        struct path directory = path_in(path_in("/proc", ids.items[i]).text, "fd");
        if (isdigit((unsigned char)*ids.items[i]))
            file_list(directory.text, &descriptors, &gone);
        for (size_t j = 0; j < descriptors.count; j++) {
            struct path link = path_in(directory.text, descriptors.items[j]), target = {""};
            struct stat status;
            if (readlink(link.text, target.text, PATH_MAX) > 0 &&
                text_ends_with(target.text, " (deleted)") && stat(link.text, &status) == 0 &&
                !status.st_nlink)
                visit(target.text, &status, context);
        }
        strings_free(&descriptors);
    }
    strings_free(&ids);
}

bool processes_adopt_orphans(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0; /* this fails under qemu */
}

void processes_die_with_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}
