#include "agent/exec/capped_log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/units.h"

void capped_log_start(struct capped_log *log, int fd, int64_t cap)
{
    int64_t tail = cap / 4 < MIB ? cap / 4 : MIB;
    *log = (struct capped_log){.fd = fd, .head_limit = cap - tail, .tail_limit = (size_t)tail};
    checksum_start(&log->checksum);
}

static void write_to_file(struct capped_log *log, const char *bytes, size_t length)
{
    if (log->failure)
        return;
    if (!file_write_all(log->fd, bytes, length)) {
        log->failure = errno;
        return;
    }
    checksum_add(&log->checksum, bytes, length);
    log->length += (int64_t)length;
}

static void trim_tail(struct capped_log *log)
{
    size_t excess = log->tail.length > log->tail_limit ? log->tail.length - log->tail_limit : 0;
    buffer_drop_front(&log->tail, excess);
    log->dropped += (int64_t)excess;
}

void capped_log_write(struct capped_log *log, const char *bytes, size_t length)
{
    int64_t room = log->head_limit - log->length;
    size_t head = (int64_t)length < room ? length : (size_t)room;
    write_to_file(log, bytes, head);
    if (head == length)
        return;
    buffer_append(&log->tail, bytes + head, length - head);
    if (log->tail.length > 2 * log->tail_limit)
        trim_tail(log);
}

struct checksum capped_log_finish(struct capped_log *log)
{
    trim_tail(log);
    if (log->dropped) {
        char *notice = mem_printf(
            "\n[ci-farm: the log passed its cap of %s; %" PRId64 " bytes were dropped here]\n",
            units_size(log->head_limit + (int64_t)log->tail_limit).text, log->dropped);
        write_to_file(log, notice, strlen(notice));
        free(notice);
    }
    write_to_file(log, buffer_text(&log->tail), log->tail.length);
    buffer_free(&log->tail);
    return checksum_finish(&log->checksum);
}
