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
#define DRAFT "backup.part"

struct backup {
    const char *data;
    const char *out;
    struct snapshot snapshot;
    struct backup_stats *tally;
    struct error *error;
};

static bool commit_draft(struct backup *backup, const char *relative)
{
    struct path draft = path_in(backup->out, DRAFT);
    struct path to = path_in(backup->out, relative);
    char *parent = path_parent(to.text);
    int fd = open(draft.text, O_RDONLY | O_CLOEXEC);
    backup->tally->files++;
    backup->tally->bytes += file_size(draft.text);
    bool ok = file_make_durable_dirs(parent, backup->error) &&
              file_commit(fd, draft.text, to.text, backup->error);
    file_close(&fd);
    free(parent);
    return ok;
}

/* Retention goes by this time, which for a bundle is that of its last use. */
static void copy_time(const char *path, const struct stat *original)
{
    utimensat(AT_FDCWD, path, (struct timespec[]){{0, UTIME_OMIT}, file_modified(original)}, 0);
}

/* A file that retention removes meanwhile is no loss. With never_changes, an earlier copy stays. */
static bool copy_file(struct backup *backup, const char *relative, bool never_changes)
{
    struct path from = path_in(backup->data, relative);
    struct path to = path_in(backup->out, relative);
    struct path draft = path_in(backup->out, DRAFT);
    struct stat status, earlier;
    if (stat(from.text, &status) != 0)
        return errno == ENOENT || error_errno(backup->error, "cannot read %s", from.text);
    if (!S_ISREG(status.st_mode))
        return true;
    if (never_changes && stat(to.text, &earlier) == 0 && earlier.st_size == status.st_size) {
        if (earlier.st_mtime != status.st_mtime)
            copy_time(to.text, &status);
        backup->tally->kept++;
        return true;
    }
    uv_fs_t request;
    int failure =
        uv_fs_copyfile(NULL, &request, from.text, draft.text, UV_FS_COPYFILE_FICLONE, NULL);
    uv_fs_req_cleanup(&request);
    if (failure)
        return (failure == UV_ENOENT && !file_exists(from.text)) ||
               error_set(backup->error, ERROR_SYSTEM, "cannot copy %s to %s: %s", from.text,
                         backup->out, uv_strerror(failure));
    copy_time(draft.text, &status);
    return commit_draft(backup, relative);
}

/*
 * Only logs of attempts that the snapshot has as done. Any other attempt would run again after a
 * restore, or have its id given out again, and must start with no log.
 */
static bool belongs(const struct backup *backup, const char *name)
{
    int64_t id = log_attempt_id(name);
    return digest_is_valid(name) || (id && id <= backup->snapshot.last_attempt_id &&
                                     !map_get_id(&backup->snapshot.open_attempts, id));
}

static bool mirror_part(struct backup *backup, const char *part)
{
    struct strings names = {0}, old = {0};
    struct error absent;
    struct path folder = path_in(backup->data, part);
    bool ok = file_list(folder.text, &names, backup->error) ||
              (file_exists(folder.text) && !file_is_dir(folder.text));
    for (size_t i = 0; ok && i < names.count; i++) {
        if (belongs(backup, names.items[i]))
            ok = copy_file(backup, path_in(part, names.items[i]).text, true);
    }
    file_list(path_in(backup->out, part).text, &old, &absent);
    for (size_t i = 0; ok && i < old.count; i++) {
        struct path relative = path_in(part, old.items[i]);
        if (!file_exists(path_in(backup->data, relative.text).text))
            unlink(path_in(backup->out, relative.text).text);
    }
    strings_free(&names);
    strings_free(&old);
    return ok;
}

static bool mirror_store(struct backup *backup, const char *store)
{
    struct strings parts = {0};
    bool ok = file_list(path_in(backup->data, store).text, &parts, backup->error);
    for (size_t i = 0; ok && i < parts.count; i++)
        ok = mirror_part(backup, path_in(store, parts.items[i]).text);
    strings_free(&parts);
    return ok;
}

/* Tokens, keys and certificates. */
static bool copy_loose_files(struct backup *backup)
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

/* A server that starts on a backup removes its mark, so a farm is never overwritten by mistake. */
static bool check_target(const char *out, const char *data, struct error *error)
{
    struct strings names = {0};
    struct error absent;
    char *origin = file_read_trimmed(path_in(out, BACKUP_MARKER).text, &absent);
    file_list(out, &names, &absent);
    bool ok = origin ? text_equal(origin, data) : !names.count;
    free(origin);
    strings_free(&names);
    return ok || error_set(error, ERROR_INVALID,
                           "%s holds something that is no backup of %s; give --out an empty folder",
                           out, data);
}

/* The remedies of data_dir_open() name --data, which here is the other folder. */
static bool open_target(struct data_dir *target, const char *out, struct error *error)
{
    if (data_dir_open(target, out, error))
        return true;
    char *remedy = strrchr(error->message, ';');
    if (remedy)
        *remedy = '\0';
    return error_remedy(error, error->code == ERROR_CONFLICT
                                   ? "let that backup finish"
                                   : "give --out a folder that this user can write to");
}

/* A farm that came up empty, or from an older backup, must not replace what is left of it. */
static bool check_history(const char *out, const char *data, struct error *error)
{
    struct path earlier = path_in(out, DATABASE);
    bool continues = true;
    if (file_exists(earlier.text) &&
        !snapshot_compare(earlier.text, path_in(data, DATABASE).text, &continues, error))
        return false;
    return continues || error_set(error, ERROR_INVALID,
                                  "the backup in %s has work that %s does not have; restore it, or "
                                  "give --out an empty folder",
                                  out, data);
}

/* The database is taken first and put in place last, so that all that it names is there. */
static bool fill(struct backup *backup)
{
    struct path waiting = path_in(backup->out, DATABASE ".part");
    unlink(waiting.text);
    return file_replace(path_in(backup->out, BACKUP_MARKER).text, backup->data, FILE_DURABLE,
                        backup->error) &&
           snapshot_take(path_in(backup->data, DATABASE).text, waiting.text, &backup->snapshot,
                         backup->error) &&
           mirror_store(backup, "logs") && mirror_store(backup, "blobs") &&
           copy_loose_files(backup) &&
           (rename(waiting.text, path_in(backup->out, DRAFT).text) == 0 ||
            error_errno(backup->error, "cannot rename %s", waiting.text)) &&
           commit_draft(backup, DATABASE);
}

bool backup_make(const char *data, const char *out, struct backup_stats *tally, struct error *error)
{
    char *source = realpath(data, NULL);
    struct data_dir target = {.lock = -1};
    struct backup backup = {source, out, .tally = tally, .error = error};
    bool ok = (source && file_exists(path_in(source, DATABASE).text)) ||
              error_set(error, ERROR_INVALID,
                        "%s holds no " DATABASE "; give --data the server's folder", data);
    ok = ok && check_target(out, source, error) && open_target(&target, out, error) &&
         check_history(out, source, error) && fill(&backup);
    map_free(&backup.snapshot.open_attempts, NULL);
    data_dir_close(&target);
    free(source);
    return ok;
}
