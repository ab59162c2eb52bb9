/*
 * Attempts' logs on disk: plain while they grow, an archive once sealed, and no file while empty.
 * All blocking, and safe on any thread provided that one log has one writer at a time.
 */
#pragma once

#include "common/protocol/outcome.h"
#include "common/util/error.h"
#include "server/storage/log_archive.h"

/*
 * Stores what is new of bytes that belong at offset, and nothing if that would leave a gap or the
 * log is sealed. Sets *stored to the log's length, which is where the agent goes on from.
 */
bool log_append(const char *folder, int64_t attempt_id, int64_t offset, const char *bytes,
                size_t length, int64_t *stored, struct error *error);

/* Does what it can of the sealing now, so that a long log does not hold up its job's end. */
void log_compress_ahead(const char *folder, int64_t attempt_id, struct log_compressor *packer);

/*
 * Compresses the log and syncs it. Given an outcome, fails with ERROR_CONFLICT unless the log is
 * the one that it describes; one that is wrong, not just short, is dropped to be sent again.
 * The packer is a new one, or the one that has packed ahead.
 */
bool log_seal(const char *folder, int64_t attempt_id, struct log_compressor *packer,
              const struct outcome *outcome, int64_t *stored, struct error *error);

/* The attempt whose log has that file name, or 0. The second also knows unfinished archives. */
int64_t log_attempt_id(const char *name);
int64_t log_or_partial_attempt_id(const char *name);
/* Any attempt later than that one which has a log, or 0. */
int64_t log_find_after(const char *folder, int64_t attempt_id);

/* A log as it was when opened. */
struct log_reader {
    int fd;
    struct log_archive *archive;
    int64_t length;
};

bool log_reader_open(struct log_reader *reader, const char *folder, int64_t attempt_id,
                     struct error *error);
/* Reads at least one byte from an offset before the end, and returns how many, or -1. */
int64_t log_reader_read(struct log_reader *reader, int64_t offset, char *bytes, size_t capacity);
void log_reader_close(struct log_reader *reader);
