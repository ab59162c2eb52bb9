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

#define LOGS_PER_DIR 4096
#define PLAIN ".log"
#define ARCHIVE ".log.zst"
#define PARTIAL ".log.zst.part"

static struct path log_path(const char *dir, int64_t attempt_id, const char *suffix)
{
    char name[64];
    snprintf(name, sizeof(name), "%" PRId64 "/%" PRId64 "%s", attempt_id / LOGS_PER_DIR, attempt_id,
             suffix);
    return path_in(dir, name);
}

static int64_t parse_attempt_id(const char *name, const char *suffix)
{
    char *end;
    int64_t id = strtoll(name, &end, 10);
    return text_equal(end, suffix) ? id : 0;
}

int64_t log_attempt_id(const char *name)
{
    return parse_attempt_id(name, ARCHIVE) + parse_attempt_id(name, PLAIN);
}

int64_t log_or_partial_attempt_id(const char *name)
{
    return log_attempt_id(name) + parse_attempt_id(name, PARTIAL);
}

static int64_t find_in_subdir(const char *subdir, int64_t attempt_id)
{
    struct strings names = {0};
    struct error unreadable;
    int64_t found = 0;
    file_list(subdir, &names, &unreadable);
    for (size_t i = 0; !found && i < names.count; i++) {
        int64_t id = log_attempt_id(names.items[i]);
        found = id > attempt_id ? id : 0;
    }
    strings_free(&names);
    return found;
}

int64_t log_find_after(const char *dir, int64_t attempt_id)
{
    struct strings subdirs = {0};
    struct error unreadable;
    int64_t found = 0;
    file_list(dir, &subdirs, &unreadable);
    for (size_t i = 0; !found && i < subdirs.count; i++) {
        int64_t number;
        if (text_to_int(subdirs.items[i], &number) && number >= attempt_id / LOGS_PER_DIR)
            found = find_in_subdir(path_in(dir, subdirs.items[i]).text, attempt_id);
    }
    strings_free(&subdirs);
    return found;
}

bool log_reader_open(struct log_reader *reader, const char *dir, int64_t attempt_id,
                     struct error *error)
{
    /*
     * Finalizing creates the archive before it removes the plain file, so this order cannot miss
     * both.
     */
    *reader = (struct log_reader){0};
    reader->fd = open(log_path(dir, attempt_id, PLAIN).text, O_RDONLY | O_CLOEXEC);
    if (reader->fd >= 0) {
        reader->length = lseek(reader->fd, 0, SEEK_END);
        return true;
    }
    struct path archive = log_path(dir, attempt_id, ARCHIVE);
    if (errno == ENOENT)
        reader->fd = open(archive.text, O_RDONLY | O_CLOEXEC);
    if (reader->fd < 0)
        return errno == ENOENT || error_errno(error, "cannot open %s", archive.text);

    reader->archive = log_archive_open(reader->fd);
    if (!reader->archive) {
        file_close(&reader->fd);
        return error_set(error, ERROR_SYSTEM, "%s is damaged; restore it from a backup",
                         archive.text);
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

bool log_append(const char *dir, int64_t attempt_id, int64_t offset, const char *bytes,
                size_t length, int64_t *stored, struct error *error)
{
    struct log_reader log;
    if (!log_reader_open(&log, dir, attempt_id, error))
        return false;
    bool exists = log.fd >= 0;
    bool finalized = log.archive != NULL;
    log_reader_close(&log);
    *stored = log.length;
    if (finalized || offset > log.length || offset + (int64_t)length <= log.length)
        return true;

    struct path path = log_path(dir, attempt_id, PLAIN);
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

/*
 * Opens the partial archive. Truncates anything that a crash or a failed write left after the
 * compressor's position, and resets the compressor if the file is shorter than that.
 */
static int open_partial_archive(const char *path, struct log_compressor *compressor)
{
    int out = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int64_t length = out >= 0 ? lseek(out, 0, SEEK_END) : 0;
    if (length < compressor->written)
        log_compressor_reset(compressor);
    if (length > compressor->written && ftruncate(out, compressor->written) != 0)
        file_close(&out);
    return out;
}

void log_compress_ahead(const char *dir, int64_t attempt_id, struct log_compressor *compressor)
{
    int in = open(log_path(dir, attempt_id, PLAIN).text, O_RDONLY | O_CLOEXEC);
    int out =
        in >= 0 ? open_partial_archive(log_path(dir, attempt_id, PARTIAL).text, compressor) : -1;
    if (out >= 0)
        log_compressor_catch_up(compressor, in, lseek(in, 0, SEEK_END), out);
    file_close(&out);
    file_close(&in);
}

static bool compress_log(const char *dir, int64_t attempt_id, struct log_compressor *compressor,
                         const struct log_reader *log, const char *expected_checksum,
                         struct error *error)
{
    struct path partial = log_path(dir, attempt_id, PARTIAL);
    struct checksum checksum;
    int out = open_partial_archive(partial.text, compressor);
    if (out < 0)
        return error_errno(error, "cannot write %s", partial.text);

    bool ok = log_compressor_finish(compressor, log->fd, log->length, out, &checksum, error);
    bool wrong = ok && expected_checksum && !text_equal(checksum.hex, expected_checksum);
    if (wrong)
        ok = error_set(error, ERROR_CONFLICT, "the stored log has another checksum; send it again");
    ok = ok && file_commit(out, partial.text, log_path(dir, attempt_id, ARCHIVE).text, error);
    if (ok || wrong)
        unlink(log_path(dir, attempt_id, PLAIN).text);
    if (!ok)
        unlink(partial.text);
    file_close(&out);
    return ok;
}

bool log_finalize(const char *dir, int64_t attempt_id, struct log_compressor *compressor,
                  const struct outcome *outcome, int64_t *stored, struct error *error)
{
    struct log_reader log;
    if (!log_reader_open(&log, dir, attempt_id, error))
        return false;
    const char *checksum = outcome && *outcome->log_checksum.hex ? outcome->log_checksum.hex : NULL;
    bool ok = true;
    *stored = log.length;
    if (outcome && !log.archive && log.length < outcome->log_length) {
        ok = error_set(error, ERROR_CONFLICT, "the log is incomplete; send the rest");
    } else if (!log.archive && log.length) {
        ok = compress_log(dir, attempt_id, compressor, &log, checksum, error);
        if (!ok && error->code == ERROR_CONFLICT)
            *stored = 0;
    }
    log_reader_close(&log);
    return ok;
}
