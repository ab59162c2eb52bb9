#include "agent/workspace/input_conflicts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/job/spool.h"
#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/util/map.h"
#include "common/util/text.h"

struct seen_file {
    const char *producer;
    struct digest contents;
    mode_t type;
};

struct search {
    struct map seen_files; /* by suite and path */
    const char *suite, *producer;
    bool has_conflict;
    struct error *error;
};

static void check_entry(const struct bundle_entry *entry, void *context)
{
    struct search *search = context;
    char *key = mem_printf("%s\n%s", search->suite, entry->path);
    struct seen_file own = {search->producer, entry->digest, entry->mode & S_IFMT};
    struct seen_file *earlier = map_get(&search->seen_files, key);
    if (!earlier) {
        map_put(&search->seen_files, key, memcpy(mem_alloc(sizeof(own)), &own, sizeof(own)));
    } else if (!search->has_conflict && (earlier->type != own.type ||
                                         !text_equal(earlier->contents.hex, own.contents.hex))) {
        search->has_conflict = true;
        error_set(search->error, ERROR_INVALID,
                  "the artifacts of %.100s and %.100s differ in '%.100s', so one would overwrite "
                  "the other; give each a directory of its own",
                  earlier->producer, own.producer, entry->path);
    }
    free(key);
}

static bool read_input(struct search *search, const char *spool, size_t index)
{
    char *path = mem_printf("%s/" SPOOL_INPUT, spool, index);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 ? bundle_list_with_digests(fd, check_entry, search, search->error)
                      : error_errno(search->error, "cannot open %s", path);
    file_close(&fd);
    free(path);
    return ok && !search->has_conflict;
}

bool input_conflicts_check(const char *spool, const struct assignment *assignment,
                           struct error *error)
{
    struct search search = {.error = error};
    bool ok = true;
    for (size_t i = 0; ok && i < assignment->sibling_count; i++) {
        const struct sibling_input *sibling = &assignment->siblings[i];
        search.suite = sibling->suite;
        search.producer = sibling->producer;
        ok = read_input(&search, spool, sibling->input);
    }
    map_free(&search.seen_files, free);
    return ok;
}
