#include "server/storage/log_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define LOGS_PER_FOLDER 4096
#define PLAIN ".log"
#define SEALED ".log.zst"
#define DRAFT ".log.zst.part"

static struct path log_path(const char *folder, int64_t attempt_id, const char *suffix)
{
    char name[64];
    snprintf(name, sizeof(name), "%" PRId64 "/%" PRId64 "%s", attempt_id / LOGS_PER_FOLDER,
             attempt_id, suffix);
    return path_in(folder, name);
}

static int64_t attempt_before(const char *name, const char *suffix)
{
    char *end;
    int64_t id = strtoll(name, &end, 10);
    return text_equal(end, suffix) ? id : 0;
}

int64_t log_attempt_id(const char *name)
{
    return attempt_before(name, SEALED) + attempt_before(name, PLAIN);
}

int64_t log_or_partial_attempt_id(const char *name)
{
    return log_attempt_id(name) + attempt_before(name, DRAFT);
}

static int64_t find_in_part(const char *part, int64_t attempt_id)
{
    struct strings names = {0};
    struct error unreadable;
    int64_t found = 0;
    file_list(part, &names, &unreadable);
    for (size_t i = 0; !found && i < names.count; i++) {
        int64_t id = log_attempt_id(names.items[i]);
        found = id > attempt_id ? id : 0;
    }
    strings_free(&names);
    return found;
}

int64_t log_find_after(const char *folder, int64_t attempt_id)
{
    struct strings parts = {0};
    struct error unreadable;
    int64_t found = 0;
    file_list(folder, &parts, &unreadable);
    for (size_t i = 0; !found && i < parts.count; i++) {
        int64_t number;
        if (text_to_int(parts.items[i], &number) && number >= attempt_id / LOGS_PER_FOLDER)
            found = find_in_part(path_in(folder, parts.items[i]).text, attempt_id);
    }
    strings_free(&parts);
    return found;
}

bool log_reader_open(struct log_reader *reader, const char *folder, int64_t attempt_id,
                     struct error *error)
{
    /* Sealing names the archive before it removes the plain file, so this order misses neither. */
    *reader = (struct log_reader){0};
    reader->fd = open(log_path(folder, attempt_id, PLAIN).text, O_RDONLY | O_CLOEXEC);
    if (reader->fd >= 0) {
        reader->length = lseek(reader->fd, 0, SEEK_END);
        return true;
    }
    struct path sealed = log_path(folder, attempt_id, SEALED);
    if (errno == ENOENT)
        reader->fd = open(sealed.text, O_RDONLY | O_CLOEXEC);
    if (reader->fd < 0)
        return errno == ENOENT || error_errno(error, "cannot open %s", sealed.text);

    reader->archive = log_archive_open(reader->fd);
    if (!reader->archive) {
        file_close(&reader->fd);
        return error_set(error, ERROR_SYSTEM, "%s is damaged; restore it from a backup",
                         sealed.text);
    }
    reader->length = log_archive_length(reader->archive);
    return true;
}

int64_t log_reader_read(struct log_reader *reader, int64_t offset, char *bytes, size_t capacity)
{
    if (reader->archive)
        return log_archive_read(reader->archive, offset, bytes, capacity);
    ssize_t count = pread(reader->fd, bytes, capacity, offset);
    return count > 0 ? count : -1;
}

void log_reader_close(struct log_reader *reader)
{
    log_archive_close(reader->archive);
    reader->archive = NULL;
    file_close(&reader->fd);
}

bool log_append(const char *folder, int64_t attempt_id, int64_t offset, const char *bytes,
                size_t length, int64_t *stored, struct error *error)
{
    struct log_reader log;
    if (!log_reader_open(&log, folder, attempt_id, error))
        return false;
    bool exists = log.fd >= 0;
    bool sealed = log.archive != NULL;
    log_reader_close(&log);
    *stored = log.length;
    if (sealed || offset > log.length || offset + (int64_t)length <= log.length)
        return true;

    struct path path = log_path(folder, attempt_id, PLAIN);
    char *parent = path_parent(path.text);
    bool ok = exists || file_make_durable_dirs(parent, error);
    free(parent);
    if (!ok)
        return false;

    size_t known = (size_t)(log.length - offset);
    int fd = open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ok = fd >= 0 && file_write_at(fd, bytes + known, length - known, log.length);
    file_close(&fd);
    if (ok)
        *stored = offset + (int64_t)length;
    return ok || error_errno(error, "cannot write %s", path.text);
}

/* Drops what a crash or a failed write has left past the packer, and starts over if it is gone. */
static int open_draft(const char *path, struct log_compressor *packer)
{
    int out = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int64_t length = out >= 0 ? lseek(out, 0, SEEK_END) : 0;
    if (length < packer->written)
        log_compressor_reset(packer);
    if (length > packer->written && ftruncate(out, packer->written) != 0)
        file_close(&out);
    return out;
}

void log_compress_ahead(const char *folder, int64_t attempt_id, struct log_compressor *packer)
{
    int in = open(log_path(folder, attempt_id, PLAIN).text, O_RDONLY | O_CLOEXEC);
    int out = in >= 0 ? open_draft(log_path(folder, attempt_id, DRAFT).text, packer) : -1;
    if (out >= 0)
        log_compressor_catch_up(packer, in, lseek(in, 0, SEEK_END), out);
    file_close(&out);
    file_close(&in);
}

static bool compress_log(const char *folder, int64_t attempt_id, struct log_compressor *packer,
                         const struct log_reader *log, const char *expected_checksum,
                         struct error *error)
{
    struct path draft = log_path(folder, attempt_id, DRAFT);
    struct checksum checksum;
    int out = open_draft(draft.text, packer);
    if (out < 0)
        return error_errno(error, "cannot write %s", draft.text);

    bool ok = log_compressor_finish(packer, log->fd, log->length, out, &checksum, error);
    bool wrong = ok && expected_checksum && !text_equal(checksum.hex, expected_checksum);
    if (wrong)
        ok = error_set(error, ERROR_CONFLICT, "the stored log has another checksum; send it again");
    ok = ok && file_commit(out, draft.text, log_path(folder, attempt_id, SEALED).text, error);
    if (ok || wrong)
        unlink(log_path(folder, attempt_id, PLAIN).text);
    if (!ok)
        unlink(draft.text);
    file_close(&out);
    return ok;
}

bool log_seal(const char *folder, int64_t attempt_id, struct log_compressor *packer,
              const struct outcome *outcome, int64_t *stored, struct error *error)
{
    struct log_reader log;
    if (!log_reader_open(&log, folder, attempt_id, error))
        return false;
    const char *checksum = outcome && *outcome->log_checksum.hex ? outcome->log_checksum.hex : NULL;
    bool ok = true;
    *stored = log.length;
    if (outcome && !log.archive && log.length < outcome->log_length) {
        ok = error_set(error, ERROR_CONFLICT, "the log is incomplete; send the rest");
    } else if (!log.archive && log.length) {
        ok = compress_log(folder, attempt_id, packer, &log, checksum, error);
        if (!ok && error->code == ERROR_CONFLICT)
            *stored = 0;
    }
    log_reader_close(&log);
    return ok;
}
