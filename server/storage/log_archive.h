/*
 * A finished log on disk, in zstd's seekable format: independent frames and then a table of their
 * sizes, so that any range costs a frame or two and `zstd -d` still reads the whole. All blocking.
 */
#pragma once

#include "common/util/buffer.h"
#include "common/util/checksum.h"
#include "common/util/error.h"

/* Compresses and sums a log while it grows. Start with a zeroed struct, and do not move it. */
struct log_compressor {
    int64_t packed;  /* of the log */
    int64_t written; /* of the archive */
    struct buffer entries;
    struct checksum_state summer;
};

/* Whether a log of that length has a whole frame to pack. NULL stands for a new packer. */
bool log_compressor_is_behind(const struct log_compressor *packer, int64_t length);
/* Packs the whole frames among the first length bytes of in. What fails is left for later. */
void log_compressor_catch_up(struct log_compressor *packer, int in, int64_t length, int out);
/* Packs the rest, ends the archive, and resets the packer, also on failure. */
bool log_compressor_finish(struct log_compressor *packer, int in, int64_t length, int out,
                       struct checksum *checksum, struct error *error);
void log_compressor_reset(struct log_compressor *packer);

struct log_archive;

/* fd stays the caller's, and must stay open. NULL if the file is damaged. */
struct log_archive *log_archive_open(int fd);
int64_t log_archive_length(const struct log_archive *archive);
/* Reads at least one byte from an offset before the end, and returns how many; -1 if damaged. */
int64_t log_archive_read(struct log_archive *archive, int64_t offset, char *bytes, size_t capacity);
void log_archive_close(struct log_archive *archive);
