/*
 * Writes and reads a finished log in zstd's seekable format, which is a series of independent
 * frames followed by a table of their sizes. Reading a range decompresses only the frames that it
 * covers, and `zstd -d` can read the whole file. These functions block.
 */
#pragma once

#include "common/util/buffer.h"
#include "common/util/checksum.h"
#include "common/util/error.h"

/* Compresses and checksums a log while it grows. Start with a zeroed struct, and do not move it. */
struct log_compressor {
    int64_t compressed; /* bytes of the log that are compressed */
    int64_t written;    /* bytes of the archive that are written */
    struct buffer entries;
    struct checksum_state checksum;
};

/* Returns true if a log of that length has a whole frame to compress. NULL means a new one. */
bool log_compressor_is_behind(const struct log_compressor *compressor, int64_t length);
/* Compresses the whole frames in the first `length` bytes of `in`. A later call retries errors. */
void log_compressor_catch_up(struct log_compressor *compressor, int in, int64_t length, int out);
/* Compresses the rest and writes the table. Resets the compressor, even on failure. */
bool log_compressor_finish(struct log_compressor *compressor, int in, int64_t length, int out,
                           struct checksum *checksum, struct error *error);
void log_compressor_reset(struct log_compressor *compressor);

struct log_archive;

/* Returns NULL if the file is damaged. The caller still owns fd, and must keep it open. */
struct log_archive *log_archive_open(int fd);
int64_t log_archive_length(const struct log_archive *archive);
/* Reads from an offset before the end. Returns the count, at least 1, or -1 if it is damaged. */
int64_t log_archive_read(struct log_archive *archive, int64_t offset, char *bytes, size_t capacity);
void log_archive_close(struct log_archive *archive);
