/*
 * Runs the writes to logs, one at a time for each attempt and in order. Appends have threads of
 * their own, so that live logs do not wait for compression or other slow work on libuv's pool.
 */
#pragma once

#include "common/os/workers.h"
#include "common/protocol/outcome.h"
#include "common/util/map.h"

struct log_queue {
    uv_loop_t *loop;
    struct workers *appenders;
    char *folder;
    struct map busy;    /* attempt id -> its last write */
    struct map packers; /* attempt id -> the packer of a long log that is not sealed yet */
};

void log_queue_start(struct log_queue *queue, uv_loop_t *loop);

/* error is NULL on success. stored is the log's length. */
typedef void log_written(const struct error *error, int64_t stored, void *context);

/* As log_append() and log_seal(). bytes and outcome must last until done, which may be NULL. */
void log_queue_append(struct log_queue *queue, int64_t attempt_id, int64_t offset,
                      const char *bytes, size_t length, log_written *done, void *context);
void log_queue_seal(struct log_queue *queue, int64_t attempt_id, const struct outcome *outcome,
                    log_written *done, void *context);

/* Once it is no longer busy. The folder stays the caller's. */
void log_queue_free(struct log_queue *queue);
