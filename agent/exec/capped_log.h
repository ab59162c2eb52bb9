/*
 * Writes a job's log file. If the log exceeds its cap, the file keeps the start and the end, with a
 * notice in place of the middle.
 */
#pragma once

#include "common/util/buffer.h"
#include "common/util/checksum.h"

struct capped_log {
    struct checksum_state checksum;
    int fd;
    int64_t length;     /* the bytes written to the file so far */
    int64_t head_limit; /* later bytes are buffered in tail until the log ends */
    size_t tail_limit;
    struct buffer tail;
    int64_t dropped;
    int failure; /* errno of the first write that failed; nothing is written after it */
};

void capped_log_start(struct capped_log *log, int fd, int64_t cap);
void capped_log_write(struct capped_log *log, const char *bytes, size_t length);
/* Writes the buffered tail, and returns the checksum of the file. */
struct checksum capped_log_finish(struct capped_log *log);
