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

#define DRAFTS "drafts"
#define DRAFT_LIFETIME DAY
/* It is unpacked onto the disk first. */
#define SINGLE_FILE_LIMIT (2 * GIB)

struct path blob_path(const char *folder, const char *digest)
{
    char name[DIGEST_LENGTH + 4];
    snprintf(name, sizeof(name), "%.2s/%s", digest, digest);
    return path_in(folder, name);
}

bool blob_touch(const char *folder, const char *digest)
{
    return utimensat(AT_FDCWD, blob_path(folder, digest).text, NULL, 0) == 0;
}

bool blob_add_file(const char *folder, const char *digest, int fd, const char *path,
                struct error *error)
{
    struct digest actual;
    if (!digest_of_file(fd, &actual))
        return error_errno(error, "cannot read an upload");
    if (!text_equal(actual.hex, digest))
        return error_set(error, ERROR_INVALID,
                         "the upload's digest is %s, not the one in its URL; send it again",
                         actual.hex);

    struct path target = blob_path(folder, digest);
    char *parent = path_parent(target.text);
    bool ok =
        file_make_durable_dirs(parent, error) && file_commit(fd, path, target.text, error);
    free(parent);
    return ok;
}

/* ---- Drafts ---- */

static void sweep_drafts(const char *drafts)
{
    struct strings names = {0};
    struct error unreadable;
    file_list(drafts, &names, &unreadable);
    for (size_t i = 0; i < names.count; i++) {
        struct path path = path_in(drafts, names.items[i]);
        struct stat status;
        if (stat(path.text, &status) == 0 &&
            status.st_mtime * SECOND < clock_wall() - DRAFT_LIFETIME)
            unlink(path.text);
    }
    strings_free(&names);
}

static int open_draft(const char *folder, const char *name, struct path *path, struct error *error)
{
    struct path drafts = path_in(folder, DRAFTS);
    *path = path_in(drafts.text, name);
    int fd = file_make_dirs(drafts.text, error)
                 ? open(path->text, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        error_errno(error, "the server cannot write %s", path->text);
    return fd;
}

static bool extend_draft(const char *folder, const struct blob_chunk *piece, int fd,
                         const char *path, int64_t *stored, struct error *error)
{
    int64_t end = piece->offset + (int64_t)piece->length;
    *stored = lseek(fd, 0, SEEK_END);
    if (piece->offset <= *stored && end > *stored) {
        if (!file_write_at(fd, piece->bytes, piece->length, piece->offset))
            return error_errno(error, "the server cannot store an upload");
        *stored = end;
    }
    if (*stored < piece->size || blob_add_file(folder, piece->digest, fd, path, error))
        return true;
    if (error->code == ERROR_INVALID) {
        error->code = ERROR_CONFLICT;
        unlink(path);
    }
    return false;
}

bool blob_add_chunk(const char *folder, const struct blob_chunk *piece, int64_t *stored,
                    struct error *error)
{
    struct path draft;
    if (!piece->offset)
        sweep_drafts(path_in(folder, DRAFTS).text);
    int fd = open_draft(folder, piece->name, &draft, error);
    if (fd < 0)
        return false;
    /* Whoever had the lock before may have made this very file the blob. */
    flock(fd, LOCK_EX);
    bool ok = blob_touch(folder, piece->digest);
    *stored = piece->size;
    if (ok)
        unlink(draft.text);
    else
        ok = extend_draft(folder, piece, fd, draft.text, stored, error);
    close(fd);
    return ok;
}

/* ---- What a bundle holds ---- */

static int open_bundle(const char *folder, const char *digest, struct error *error)
{
    int fd = open(blob_path(folder, digest).text, O_RDONLY | O_CLOEXEC);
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

static bool write_list(const char *folder, const char *digest, const char *list,
                       struct error *error)
{
    struct path draft;
    int fd = open_draft(folder, digest_random().hex, &draft, error);
    if (fd < 0)
        return false;
    FILE *out = mem_check(fdopen(fd, "w"));
    int bundle = open_bundle(folder, digest, error);
    bool ok = bundle >= 0 && bundle_list(bundle, write_entry, out, error) &&
              ((fflush(out) == 0 && !ferror(out)) || error_errno(error, "cannot write %s", list)) &&
              file_commit(fd, draft.text, list, error);
    file_close(&bundle);
    fclose(out);
    unlink(draft.text);
    return ok;
}

/* A cursor is a position in the list. */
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

json_t *blob_list_files(const char *folder, const char *digest, int64_t cursor, int64_t limit,
                        struct error *error)
{
    char *path = mem_printf("%s" BLOB_LIST_SUFFIX, blob_path(folder, digest).text);
    json_t *page = NULL;
    if (file_exists(path) || write_list(folder, digest, path, error)) {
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

int blob_open_file(const char *folder, const char *digest, const char *path, struct error *error)
{
    struct path draft;
    int fd = open_draft(folder, digest_random().hex, &draft, error);
    unlink(draft.text);
    int bundle = fd >= 0 ? open_bundle(folder, digest, error) : -1;
    if (bundle < 0 || !bundle_copy_file(bundle, path, SINGLE_FILE_LIMIT, fd, error))
        file_close(&fd);
    file_close(&bundle);
    return fd;
}
