/*
 * Runs writes to logs off the loop thread, in order and one at a time for each attempt. Appends
 * have their own threads, so that live logs do not wait for compression or other slow work in
 * libuv's thread pool.
 */
#pragma once

#include "common/os/workers.h"
#include "common/protocol/outcome.h"
#include "common/util/map.h"

struct log_queue {
    uv_loop_t *loop;
    struct workers *appenders;
    char *dir;
    struct map busy;        /* each attempt's last queued write, by attempt id */
    struct map compressors; /* the compressors of long, growing logs, by attempt id */
};

void log_queue_start(struct log_queue *queue, uv_loop_t *loop);

/* error is NULL on success. stored is the log's length. */
typedef void log_written(const struct error *error, int64_t stored, void *context);

/*
 * These queue log_append() and log_finalize(). bytes and outcome must stay valid until the write
 * has finished. done may be NULL.
 */
void log_queue_append(struct log_queue *queue, int64_t attempt_id, int64_t offset,
                      const char *bytes, size_t length, log_written *done, void *context);
void log_queue_finalize(struct log_queue *queue, int64_t attempt_id, const struct outcome *outcome,
                        log_written *done, void *context);

/* Call it when no write is queued. The caller still owns dir. */
void log_queue_free(struct log_queue *queue);
