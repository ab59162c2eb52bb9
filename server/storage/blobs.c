#include "server/storage/blobs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/os/bundle.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/util/digest.h"
#include "common/util/text.h"

#define PARTIAL_DIR "drafts"
#define PARTIAL_LIFETIME DAY
/* The limit on a file that is downloaded from a bundle, since it is unpacked to disk first. */
#define SINGLE_FILE_LIMIT (2 * GIB)

struct path blob_path(const char *dir, const char *digest)
{
    char name[DIGEST_LENGTH + 4];
    snprintf(name, sizeof(name), "%.2s/%s", digest, digest);
    return path_in(dir, name);
}

bool blob_touch(const char *dir, const char *digest)
{
    return utimensat(AT_FDCWD, blob_path(dir, digest).text, NULL, 0) == 0;
}

bool blob_add_file(const char *dir, const char *digest, int fd, const char *path,
                   struct error *error)
{
    struct digest actual;
    if (!digest_of_file(fd, &actual))
        return error_errno(error, "cannot read an upload");
    if (!text_equal(actual.hex, digest))
        return error_set(error, ERROR_INVALID,
                         "the upload's digest is %s, not the one in its URL; send it again",
                         actual.hex);

    struct path target = blob_path(dir, digest);
    char *parent = path_parent(target.text);
    bool ok = file_make_durable_dirs(parent, error) && file_commit(fd, path, target.text, error);
    free(parent);
    return ok;
}

/* ---- Partial uploads ---- */

static void remove_expired_partials(const char *partial_dir)
{
    struct strings names = {0};
    struct error unreadable;
    file_list(partial_dir, &names, &unreadable);
    for (size_t i = 0; i < names.count; i++) {
        struct path path = path_in(partial_dir, names.items[i]);
        struct stat status;
        if (stat(path.text, &status) == 0 &&
            status.st_mtime * SECOND < clock_wall() - PARTIAL_LIFETIME)
            unlink(path.text);
    }
    strings_free(&names);
}

static int open_partial(const char *dir, const char *name, struct path *path, struct error *error)
{
    struct path partial_dir = path_in(dir, PARTIAL_DIR);
    *path = path_in(partial_dir.text, name);
    int fd = file_make_dirs(partial_dir.text, error)
                 ? open(path->text, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        error_errno(error, "the server cannot write %s", path->text);
    return fd;
}

static bool extend_partial(const char *dir, const struct blob_chunk *chunk, int fd,
                           const char *path, int64_t *stored, struct error *error)
{
    int64_t end = chunk->offset + (int64_t)chunk->length;
    *stored = lseek(fd, 0, SEEK_END);
    if (chunk->offset <= *stored && end > *stored) {
        if (!file_write_at(fd, chunk->bytes, chunk->length, chunk->offset))
            return error_errno(error, "the server cannot store an upload");
        *stored = end;
    }
    if (*stored < chunk->size || blob_add_file(dir, chunk->digest, fd, path, error))
        return true;
    if (error->code == ERROR_INVALID) {
        error->code = ERROR_CONFLICT;
        unlink(path);
    }
    return false;
}

bool blob_add_chunk(const char *dir, const struct blob_chunk *chunk, int64_t *stored,
                    struct error *error)
{
    struct path partial;
    if (!chunk->offset)
        remove_expired_partials(path_in(dir, PARTIAL_DIR).text);
    int fd = open_partial(dir, chunk->name, &partial, error);
    if (fd < 0)
        return false;
    /* The previous holder of the lock may have completed this file and renamed it to the blob. */
    flock(fd, LOCK_EX);
    bool ok = blob_touch(dir, chunk->digest);
    *stored = chunk->size;
    if (ok)
        unlink(partial.text);
    else
        ok = extend_partial(dir, chunk, fd, partial.text, stored, error);
    close(fd);
    return ok;
}

/* ---- The contents of a bundle ---- */

static int open_bundle(const char *dir, const char *digest, struct error *error)
{
    int fd = open(blob_path(dir, digest).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "the server cannot read the bundle");
    return fd;
}

static void write_entry(const struct bundle_entry *entry, void *out)
{
    json_t *json = json_object();
    json_set_text(json, "path", entry->path);
    json_set_text(json, "type", entry->target ? "link" : S_ISDIR(entry->mode) ? "folder" : "file");
    json_set_text(json, "target", entry->target);
    if (!entry->target)
        json_object_set_new(json, "mode", json_sprintf("%03o", entry->mode & ACCESSPERMS));
    if (S_ISREG(entry->mode))
        json_set_int(json, "size", entry->size);
    json_dumpf(json, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(json);
}

static bool write_list(const char *dir, const char *digest, const char *list, struct error *error)
{
    struct path partial;
    int fd = open_partial(dir, digest_random().hex, &partial, error);
    if (fd < 0)
        return false;
    FILE *out = mem_check(fdopen(fd, "w"));
    int bundle = open_bundle(dir, digest, error);
    bool ok = bundle >= 0 && bundle_list(bundle, write_entry, out, error) &&
              ((fflush(out) == 0 && !ferror(out)) || error_errno(error, "cannot write %s", list)) &&
              file_commit(fd, partial.text, list, error);
    file_close(&bundle);
    fclose(out);
    unlink(partial.text);
    return ok;
}

/* The cursor is a byte offset in the list. */
static json_t *read_page(FILE *list, int64_t cursor, int64_t limit)
{
    json_t *files = json_array();
    json_t *page = json_pack("{s:o}", "files", files);
    char *line = NULL;
    size_t capacity = 0;
    bool more = fseeko(list, cursor, SEEK_SET) == 0;
    for (int64_t i = 0; more && i < limit; i++) {
        more = getline(&line, &capacity, list) > 0;
        json_array_append_new(files, more ? json_loads(line, 0, NULL) : NULL);
    }
    int64_t next = ftello(list);
    if (more && fgetc(list) != EOF)
        json_set_int(page, "next", next);
    free(line);
    return page;
}

json_t *blob_list_files(const char *dir, const char *digest, int64_t cursor, int64_t limit,
                        struct error *error)
{
    char *path = mem_printf("%s" BLOB_LIST_SUFFIX, blob_path(dir, digest).text);
    json_t *page = NULL;
    if (file_exists(path) || write_list(dir, digest, path, error)) {
        FILE *list = fopen(path, "re");
        if (list) {
            page = read_page(list, cursor, limit);
            fclose(list);
        } else {
            error_errno(error, "cannot read %s", path);
        }
    }
    free(path);
    return page;
}

int blob_open_file(const char *dir, const char *digest, const char *path, struct error *error)
{
    struct path partial;
    int fd = open_partial(dir, digest_random().hex, &partial, error);
    unlink(partial.text);
    int bundle = fd >= 0 ? open_bundle(dir, digest, error) : -1;
    if (bundle < 0 || !bundle_copy_file(bundle, path, SINGLE_FILE_LIMIT, fd, error))
        file_close(&fd);
    file_close(&bundle);
    return fd;
}
