#include "common/os/bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define BLOCK_SIZE 65536
#define PERMISSIONS 0777

static const char *cause_of(struct archive *archive)
{
    const char *cause = archive_error_string(archive);
    return cause ? cause : "unknown error";
}

/* Returns true if the errno value means a failure of this machine, as opposed to bad input. */
static bool is_system_error(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EIO || number == EROFS ||
           number == ENOMEM || number == EMFILE || number == ENFILE || number == EFBIG;
}

/* ---- Writing ---- */

static bool fail_to_write(const struct bundle_writer *writer, struct error *error)
{
    int number = archive_errno(writer->archive);
    return error_set(error, ERROR_SYSTEM, "cannot write the bundle: %s",
                     is_system_error(number) ? strerror(number) : cause_of(writer->archive));
}

static bool fail_to_read(const char *name, struct error *error)
{
    int number = errno;
    error_errno(error, "cannot read %s", name);
    if (number != ENOENT && !is_system_error(number))
        error->code = ERROR_INVALID;
    return false;
}

/* Both formats store a name as its bytes, whatever the locale. Only pax has nanoseconds. */
static bool choose_format(struct archive *archive, enum bundle_kind kind)
{
    if (kind == BUNDLE_REPRODUCIBLE)
        return archive_write_set_format_gnutar(archive) == ARCHIVE_OK;
    return archive_write_set_format_pax(archive) == ARCHIVE_OK &&
           archive_write_set_format_option(archive, NULL, "hdrcharset", "BINARY") == ARCHIVE_OK;
}

static bool open_if_needed(struct bundle_writer *writer, struct error *error)
{
    if (writer->archive)
        return true;
    writer->archive = mem_check(archive_write_new());
    return (choose_format(writer->archive, writer->kind) &&
            archive_write_add_filter_zstd(writer->archive) == ARCHIVE_OK &&
            archive_write_open_fd(writer->archive, writer->out) == ARCHIVE_OK) ||
           fail_to_write(writer, error);
}

static bool copy_contents(struct bundle_writer *writer, const char *name, const char *path,
                          int64_t size, struct error *error)
{
    char block[BLOCK_SIZE];
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool ok = fd >= 0 || fail_to_read(name, error);
    for (int64_t done = 0; ok && done < size; done += BLOCK_SIZE) {
        size_t count = size - done < BLOCK_SIZE ? (size_t)(size - done) : BLOCK_SIZE;
        if (!file_read_at(fd, block, count, done))
            ok = error_set(error, ERROR_SYSTEM, "%s changed or failed while it was read", name);
        else if (archive_write_data(writer->archive, block, count) < 0)
            ok = fail_to_write(writer, error);
        writer->packed += (int64_t)count;
        if (ok && writer->progress)
            writer->progress(writer->packed, writer->context);
    }
    file_close(&fd);
    return ok;
}

static mode_t permissions_of(const struct stat *status, enum bundle_kind kind)
{
    if (kind == BUNDLE_EXACT)
        return status->st_mode & PERMISSIONS;
    return S_ISREG(status->st_mode) && !(status->st_mode & S_IXUSR) ? 0644 : 0755;
}

bool bundle_add(struct bundle_writer *writer, const char *name, const char *path,
                struct error *error)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (lstat(path, &status) != 0 ||
        (S_ISLNK(status.st_mode) && readlink(path, target, sizeof(target) - 1) < 0))
        return fail_to_read(name, error);
    bool regular = S_ISREG(status.st_mode);
    if (!regular && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
        return true;
    if (!open_if_needed(writer, error))
        return false;

    struct archive_entry *entry = mem_check(archive_entry_new());
    struct timespec modified = file_modified(&status);
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry,
                           (status.st_mode & S_IFMT) | permissions_of(&status, writer->kind));
    archive_entry_set_mtime(entry, modified.tv_sec,
                            writer->kind == BUNDLE_EXACT ? modified.tv_nsec : 0);
    archive_entry_set_size(entry, regular ? status.st_size : 0);
    if (*target)
        archive_entry_copy_symlink(entry, target);
    bool ok = archive_write_header(writer->archive, entry) >= ARCHIVE_WARN ||
              fail_to_write(writer, error);
    archive_entry_free(entry);
    return ok && (!regular || copy_contents(writer, name, path, status.st_size, error));
}

bool bundle_finish(struct bundle_writer *writer, bool ok, struct error *error)
{
    ok = ok && open_if_needed(writer, error) &&
         (archive_write_close(writer->archive) == ARCHIVE_OK || fail_to_write(writer, error));
    archive_write_free(writer->archive);
    writer->archive = NULL;
    return ok;
}

bool bundle_pack(struct bundle_writer *writer, const struct strings *paths, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = bundle_add(writer, paths->items[i], paths->items[i], error);
    return bundle_finish(writer, ok, error);
}

/* ---- Reading ---- */

enum visit { VISIT_NEXT, VISIT_DONE, VISIT_FAILED };
typedef enum visit visitor(struct archive *archive, struct archive_entry *entry, void *context,
                           struct error *error);

static enum visit fail_with_archive_error(struct archive *archive, const char *path,
                                          struct error *error)
{
    int number = archive_errno(archive);
    if (is_system_error(number))
        error_set(error, ERROR_SYSTEM, "%s", strerror(number));
    else
        error_set(error, ERROR_INVALID, "%s", cause_of(archive));
    if (path)
        error_prefix(error, "%.200s", path);
    return VISIT_FAILED;
}

static bool is_wanted(struct archive_entry *entry)
{
    unsigned type = archive_entry_filetype(entry);
    return archive_entry_pathname(entry) && (type == AE_IFREG || type == AE_IFDIR ||
                                             type == AE_IFLNK || archive_entry_hardlink(entry));
}

static bool visit_all(int in, visitor *visit, void *context, struct error *error)
{
    struct archive *archive = mem_check(archive_read_new());
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_tar(archive);
    enum visit next = archive_read_open_fd(archive, in, BLOCK_SIZE) == ARCHIVE_OK
                          ? VISIT_NEXT
                          : fail_with_archive_error(archive, NULL, error);
    while (next == VISIT_NEXT) {
        struct archive_entry *entry;
        int result = archive_read_next_header(archive, &entry);
        if (result == ARCHIVE_EOF)
            next = VISIT_DONE;
        else if (result != ARCHIVE_OK &&
                 result != ARCHIVE_WARN) /* warnings concern name encoding */
            next = fail_with_archive_error(archive, NULL, error);
        else if (is_wanted(entry))
            next = visit(archive, entry, context, error);
    }
    archive_read_free(archive);
    return next == VISIT_DONE;
}

/*
 * Returns true if path is an entry of that type inside the current directory. No symbolic link is
 * followed, so nothing outside the directory can match.
 */
static bool exists_inside(const char *path, mode_t type, struct stat *status)
{
    char *part = mem_strdup(path);
    bool inside = path_stays_inside(path);
    for (char *slash = strchr(part, '/'); inside && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        inside = lstat(part, status) == 0 && S_ISDIR(status->st_mode);
        *slash = '/';
    }
    free(part);
    return inside && lstat(path, status) == 0 && (status->st_mode & S_IFMT) == type;
}

static enum visit unpack_one(struct archive *archive, struct archive_entry *entry, void *context,
                             struct error *error)
{
    (void)context;
    const int flags = ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_PERM |
                      ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                      ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS;
    const char *path = archive_entry_pathname(entry);
    const char *original = archive_entry_hardlink(entry);
    struct stat status;
    if (original && !exists_inside(original, S_IFREG, &status)) {
        error_set(error, ERROR_INVALID, "%.200s: it is a hard link to no file in the directory",
                  path);
        return VISIT_FAILED;
    }
    /* An earlier bundle may have left this directory read-only. Its mode is restored at the end. */
    if (archive_entry_filetype(entry) == AE_IFDIR && exists_inside(path, S_IFDIR, &status) &&
        (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, S_IRWXU);
    archive_entry_set_perm(entry, archive_entry_perm(entry) & PERMISSIONS);
    archive_entry_xattr_clear(entry);
    /* A warning during extraction means that data was lost, so it counts as a failure. */
    return archive_read_extract(archive, entry, flags) == ARCHIVE_OK
               ? VISIT_NEXT
               : fail_with_archive_error(archive, path, error);
}

bool bundle_unpack(int in, struct error *error)
{
    return visit_all(in, unpack_one, NULL, error);
}

struct listing {
    void (*found)(const struct bundle_entry *entry, void *context);
    void *context;
    bool with_digests;
};

static bool hash_entry(struct archive *archive, struct bundle_entry *entry)
{
    char block[16 * KIB];
    la_ssize_t length;
    struct hasher hasher;
    hasher_start(&hasher);
    if (entry->target)
        hasher_add(&hasher, entry->target, strlen(entry->target));
    while ((length = archive_read_data(archive, block, sizeof(block))) > 0)
        hasher_add(&hasher, block, (size_t)length);
    entry->digest = hasher_finish(&hasher);
    return length == 0;
}

static enum visit list_one(struct archive *archive, struct archive_entry *entry, void *context,
                           struct error *error)
{
    const struct listing *listing = context;
    const char *path = archive_entry_pathname(entry);
    char *name = mem_strndup(path, strlen(path) - text_ends_with(path, "/"));
    struct bundle_entry listed = {name, archive_entry_mode(entry), archive_entry_size(entry),
                                  archive_entry_symlink(entry)};
    bool ok = !listing->with_digests || hash_entry(archive, &listed);
    if (ok)
        listing->found(&listed, listing->context);
    free(name);
    return ok ? VISIT_NEXT : fail_with_archive_error(archive, path, error);
}

bool bundle_list(int in, void (*found)(const struct bundle_entry *entry, void *context),
                 void *context, struct error *error)
{
    return visit_all(in, list_one, &(struct listing){found, context}, error);
}

bool bundle_list_with_digests(int in,
                              void (*found)(const struct bundle_entry *entry, void *context),
                              void *context, struct error *error)
{
    return visit_all(in, list_one, &(struct listing){found, context, true}, error);
}

struct search {
    const char *path;
    int64_t limit;
    int out;
    bool found;
};

static enum visit copy_if_matching(struct archive *archive, struct archive_entry *entry,
                                   void *context, struct error *error)
{
    struct search *search = context;
    const char *path = archive_entry_pathname(entry);
    char *listed = text_repaired(path, strlen(path)); /* the name as the API's JSON shows it */
    search->found = archive_entry_filetype(entry) == AE_IFREG &&
                    (text_equal(path, search->path) || text_equal(listed, search->path));
    free(listed);
    if (!search->found)
        return VISIT_NEXT;
    if (archive_entry_size(entry) > search->limit) {
        error_set(error, ERROR_INVALID, "%.200s is larger than %s; download the whole bundle", path,
                  units_size(search->limit).text);
        return VISIT_FAILED;
    }
    return archive_read_data_into_fd(archive, search->out) == ARCHIVE_OK
               ? VISIT_DONE
               : fail_with_archive_error(archive, path, error);
}

bool bundle_copy_file(int in, const char *path, int64_t limit, int out, struct error *error)
{
    struct search search = {path, limit, out};
    return visit_all(in, copy_if_matching, &search, error) &&
           (search.found ||
            error_set(error, ERROR_NOT_FOUND, "there is no file '%.200s'; list the files", path));
}
