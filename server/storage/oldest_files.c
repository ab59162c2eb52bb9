#include "server/storage/oldest_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/units.h"

static struct old_file *take_newest(struct heap *heap)
{
    struct heap_node *node = heap_first(heap);
    heap_remove(heap, node);
    return CONTAINER_OF(node, struct old_file, node);
}

static void add_file(struct oldest_files *oldest, struct heap *heap, const char *path, size_t limit)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    size_t size = strlen(path) + 1;
    struct old_file *file = mem_alloc(sizeof(*file) + size);
    file->modified = status.st_mtime * SECOND;
    file->size = status.st_size;
    file->node = (struct heap_node){-file->modified, -file_modified(&status).tv_nsec};
    memcpy(file->path, path, size);
    oldest->total += file->size;
    heap_insert(heap, &file->node);
    if (heap->nodes.count > limit) {
        free(take_newest(heap));
        oldest->partial = true;
    }
}

struct oldest_files oldest_files_find(const char *dir, oldest_files_filter *wanted,
                                      const void *context, size_t limit)
{
    struct oldest_files oldest = {0};
    struct heap newest_first = {0};
    struct strings subdirs = {0};
    struct error unreadable;
    file_list(dir, &subdirs, &unreadable);
    for (size_t i = 0; i < subdirs.count; i++) {
        struct path subdir = path_in(dir, subdirs.items[i]);
        struct strings names = {0};
        file_list(subdir.text, &names, &unreadable);
        for (size_t j = 0; j < names.count; j++) {
            if (wanted(names.items[j], context))
                add_file(&oldest, &newest_first, path_in(subdir.text, names.items[j]).text, limit);
        }
        strings_free(&names);
    }
    while (newest_first.nodes.count)
        vec_push(&oldest.files, take_newest(&newest_first));
    heap_free(&newest_first);
    strings_free(&subdirs);
    return oldest;
}

void oldest_files_free(struct oldest_files *oldest)
{
    for (struct old_file *file; (file = vec_pop(&oldest->files));)
        free(file);
    vec_free(&oldest->files);
}
