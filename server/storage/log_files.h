/*
 * Stores attempts' logs on disk. A log is a plain file while it grows. Finalizing ends it and
 * compresses it into an archive. An empty log has no file. These functions block. They are safe on
 * any thread if each log has one writer at a time.
 */
#pragma once

#include "common/protocol/outcome.h"
#include "common/util/error.h"
#include "server/storage/log_archive.h"

/*
 * Writes the bytes at `offset`, skipping any that are already stored. Writes nothing if that would
 * leave a gap or if the log is finalized. Sets *stored to the log's length, where the agent
 * resumes.
 */
bool log_append(const char *dir, int64_t attempt_id, int64_t offset, const char *bytes,
                size_t length, int64_t *stored, struct error *error);

/* Compresses what has arrived, so that finalizing a long log does not delay the end of its job. */
void log_compress_ahead(const char *dir, int64_t attempt_id, struct log_compressor *compressor);

/*
 * Compresses the log and syncs it. If outcome is not NULL, fails with ERROR_CONFLICT unless the log
 * has the outcome's length and checksum. A short log is kept, and a log with the wrong checksum is
 * deleted so that the agent sends it again. The compressor is either new or the one that was passed
 * to log_compress_ahead().
 */
bool log_finalize(const char *dir, int64_t attempt_id, struct log_compressor *compressor,
                  const struct outcome *outcome, int64_t *stored, struct error *error);

/* Return the attempt id in a log's file name, or 0. The second accepts partial archives too. */
int64_t log_attempt_id(const char *name);
int64_t log_or_partial_attempt_id(const char *name);
/* Returns the id of any later attempt that has a log, or 0. */
int64_t log_find_after(const char *dir, int64_t attempt_id);

/* Reads a log up to the length that it had when it was opened. */
struct log_reader {
    int fd;
    struct log_archive *archive;
    int64_t length;
};

bool log_reader_open(struct log_reader *reader, const char *dir, int64_t attempt_id,
                     struct error *error);
/* Reads from an offset before the end. Returns the count, which is at least 1, or -1. */
int64_t log_reader_read(struct log_reader *reader, int64_t offset, char *bytes, size_t capacity);
void log_reader_close(struct log_reader *reader);
