/* The supervisor's log file: every byte up to a cap, and past it the start, a notice and the end.
 */
#pragma once

#include "common/util/buffer.h"
#include "common/util/checksum.h"

struct capped_log {
    struct checksum_state summer;
    int fd;
    int64_t length;     /* in the file */
    int64_t head_limit; /* what is past this waits in tail, until the end is known */
    size_t tail_limit;
    struct buffer tail;
    int64_t dropped;
    int failure; /* errno of the first write that failed; nothing is written after it */
};

void capped_log_start(struct capped_log *log, int fd, int64_t cap);
void capped_log_write(struct capped_log *log, const char *bytes, size_t length);
/* Writes what was held back, and returns the checksum of the file. */
struct checksum capped_log_finish(struct capped_log *log);
