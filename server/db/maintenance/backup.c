#include "server/db/maintenance/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "common/os/data_dir.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "server/db/maintenance/snapshot.h"
#include "server/storage/log_files.h"

#define DATABASE "farm.db"
#define TEMP_FILE "backup.part"

struct backup {
    const char *data;
    const char *out;
    struct snapshot snapshot;
    struct backup_stats *stats;
    struct error *error;
};

static bool commit_temp_file(struct backup *backup, const char *relative)
{
    struct path temp = path_in(backup->out, TEMP_FILE);
    struct path to = path_in(backup->out, relative);
    char *parent = path_parent(to.text);
    int fd = open(temp.text, O_RDONLY | O_CLOEXEC);
    backup->stats->files++;
    backup->stats->bytes += file_size(temp.text);
    bool ok = file_make_durable_dirs(parent, backup->error) &&
              file_commit(fd, temp.text, to.text, backup->error);
    file_close(&fd);
    free(parent);
    return ok;
}

/* Retention uses the modification time, which for a bundle is the time of its last use. */
static void copy_time(const char *path, const struct stat *original)
{
    utimensat(AT_FDCWD, path, (struct timespec[]){{0, UTIME_OMIT}, file_modified(original)}, 0);
}

/*
 * It is not an error if retention has just deleted the file. If the file is immutable, an existing
 * copy of the same size is kept.
 */
static bool copy_file(struct backup *backup, const char *relative, bool immutable)
{
    struct path from = path_in(backup->data, relative);
    struct path to = path_in(backup->out, relative);
    struct path temp = path_in(backup->out, TEMP_FILE);
    struct stat status, earlier;
    if (stat(from.text, &status) != 0)
        return errno == ENOENT || error_errno(backup->error, "cannot read %s", from.text);
    if (!S_ISREG(status.st_mode))
        return true;
    if (immutable && stat(to.text, &earlier) == 0 && earlier.st_size == status.st_size) {
        if (earlier.st_mtime != status.st_mtime)
            copy_time(to.text, &status);
        backup->stats->kept++;
        return true;
    }
    uv_fs_t request;
    int failure =
        uv_fs_copyfile(NULL, &request, from.text, temp.text, UV_FS_COPYFILE_FICLONE, NULL);
    uv_fs_req_cleanup(&request);
    if (failure)
        return (failure == UV_ENOENT && !file_exists(from.text)) ||
               error_set(backup->error, ERROR_SYSTEM, "cannot copy %s to %s: %s", from.text,
                         backup->out, uv_strerror(failure));
    copy_time(temp.text, &status);
    return commit_temp_file(backup, relative);
}

/*
 * Backs up bundles, and the logs of attempts that are finished in the snapshot. After a restore,
 * any other attempt runs again or has its id reused, and must start without a log.
 */
static bool should_copy(const struct backup *backup, const char *name)
{
    int64_t id = log_attempt_id(name);
    return digest_is_valid(name) || (id && id <= backup->snapshot.last_attempt_id &&
                                     !map_get_id(&backup->snapshot.open_attempts, id));
}

static bool mirror_subdir(struct backup *backup, const char *subdir)
{
    struct strings names = {0}, old = {0};
    struct error absent;
    struct path dir = path_in(backup->data, subdir);
    bool ok = file_list(dir.text, &names, backup->error) ||
              (file_exists(dir.text) && !file_is_dir(dir.text));
    for (size_t i = 0; ok && i < names.count; i++) {
        if (should_copy(backup, names.items[i]))
            ok = copy_file(backup, path_in(subdir, names.items[i]).text, true);
    }
    file_list(path_in(backup->out, subdir).text, &old, &absent);
    for (size_t i = 0; ok && i < old.count; i++) {
        struct path relative = path_in(subdir, old.items[i]);
        if (!file_exists(path_in(backup->data, relative.text).text))
            unlink(path_in(backup->out, relative.text).text);
    }
    strings_free(&names);
    strings_free(&old);
    return ok;
}

static bool mirror_tree(struct backup *backup, const char *tree)
{
    struct strings subdirs = {0};
    bool ok = file_list(path_in(backup->data, tree).text, &subdirs, backup->error);
    for (size_t i = 0; ok && i < subdirs.count; i++)
        ok = mirror_subdir(backup, path_in(tree, subdirs.items[i]).text);
    strings_free(&subdirs);
    return ok;
}

/* Copies the tokens, keys and certificates. */
static bool copy_top_level_files(struct backup *backup)
{
    struct strings names = {0};
    bool ok = file_list(backup->data, &names, backup->error);
    for (size_t i = 0; ok && i < names.count; i++) {
        const char *name = names.items[i];
        if (name[0] != '.' && !text_starts_with(name, DATABASE) && !text_equal(name, "url"))
            ok = copy_file(backup, name, false);
    }
    strings_free(&names);
    return ok;
}

/* A server removes the marker when it starts on a backup, so a live farm is never overwritten. */
static bool check_target(const char *out, const char *data, struct error *error)
{
    struct strings names = {0};
    struct error absent;
    char *origin = file_read_trimmed(path_in(out, BACKUP_MARKER).text, &absent);
    file_list(out, &names, &absent);
    bool ok = origin ? text_equal(origin, data) : !names.count;
    free(origin);
    strings_free(&names);
    return ok ||
           error_set(error, ERROR_INVALID,
                     "%s is not empty and is not a backup of %s; give --out an empty directory",
                     out, data);
}

/* Replaces the advice in data_dir_open()'s errors, which names --data instead of --out. */
static bool open_target(struct data_dir *target, const char *out, struct error *error)
{
    if (data_dir_open(target, out, error))
        return true;
    char *remedy = strrchr(error->message, ';');
    if (remedy)
        *remedy = '\0';
    return error_remedy(error, error->code == ERROR_CONFLICT
                                   ? "let that backup finish"
                                   : "give --out a directory that this user can write to");
}

/* A farm that restarted empty, or from an older backup, must not overwrite a newer backup. */
static bool check_history(const char *out, const char *data, struct error *error)
{
    struct path earlier = path_in(out, DATABASE);
    bool continues = true;
    if (file_exists(earlier.text) &&
        !snapshot_compare(earlier.text, path_in(data, DATABASE).text, &continues, error))
        return false;
    return continues || error_set(error, ERROR_INVALID,
                                  "the backup in %s has work that %s does not have; restore it, or "
                                  "give --out an empty directory",
                                  out, data);
}

/* The database is copied first and renamed last, so every file that it refers to is present. */
static bool copy_everything(struct backup *backup)
{
    struct path database_copy = path_in(backup->out, DATABASE ".part");
    unlink(database_copy.text);
    return file_replace(path_in(backup->out, BACKUP_MARKER).text, backup->data, FILE_DURABLE,
                        backup->error) &&
           snapshot_take(path_in(backup->data, DATABASE).text, database_copy.text,
                         &backup->snapshot, backup->error) &&
           mirror_tree(backup, "logs") && mirror_tree(backup, "blobs") &&
           copy_top_level_files(backup) &&
           (rename(database_copy.text, path_in(backup->out, TEMP_FILE).text) == 0 ||
            error_errno(backup->error, "cannot rename %s", database_copy.text)) &&
           commit_temp_file(backup, DATABASE);
}

bool backup_make(const char *data, const char *out, struct backup_stats *stats, struct error *error)
{
    char *source = realpath(data, NULL);
    struct data_dir target = {.lock = -1};
    struct backup backup = {source, out, .stats = stats, .error = error};
    bool ok = (source && file_exists(path_in(source, DATABASE).text)) ||
              error_set(error, ERROR_INVALID,
                        "%s holds no " DATABASE "; give --data the server's data directory", data);
    ok = ok && check_target(out, source, error) && open_target(&target, out, error) &&
         check_history(out, source, error) && copy_everything(&backup);
    map_free(&backup.snapshot.open_attempts, NULL);
    data_dir_close(&target);
    free(source);
    return ok;
}
