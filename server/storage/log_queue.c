#include "server/storage/log_queue.h"

#include <stdlib.h>

#include "common/os/log.h"
#include "server/storage/log_files.h"

#define APPEND_THREADS 2

enum log_action { LOG_APPEND, LOG_COMPRESS, LOG_FINALIZE };

struct log_write {
    struct log_queue *queue;
    int64_t attempt_id;
    enum log_action action;
    log_written *done;
    void *context;

    const char *bytes;
    size_t length;
    int64_t offset;
    const struct outcome *outcome;
    struct log_compressor *compressor; /* owned by the write while it runs; may be NULL */

    struct log_write *next;
    bool failed;
    int64_t stored;
    struct error error;
};

static void free_compressor(void *compressor)
{
    if (compressor)
        log_compressor_reset(compressor);
    free(compressor);
}

static void run_write(void *task)
{
    struct log_write *write = task;
    const char *dir = write->queue->dir;
    if (write->action == LOG_APPEND)
        write->failed = !log_append(dir, write->attempt_id, write->offset, write->bytes,
                                    write->length, &write->stored, &write->error);
    else if (write->action == LOG_COMPRESS)
        log_compress_ahead(dir, write->attempt_id, write->compressor);
    else
        write->failed = !log_finalize(dir, write->attempt_id, write->compressor, write->outcome,
                                      &write->stored, &write->error);
}

static void on_write_done(void *task);

static void start_write(struct log_write *write)
{
    if (write->action == LOG_APPEND) {
        workers_run(write->queue->appenders, run_write, on_write_done, write);
        return;
    }
    write->compressor = map_remove_id(&write->queue->compressors, write->attempt_id);
    write->compressor =
        write->compressor ? write->compressor : mem_alloc(sizeof(*write->compressor));
    loop_run_task(write->queue->loop, run_write, on_write_done, write);
}

static void enqueue(const struct log_write *request)
{
    struct log_write *write = mem_alloc(sizeof(*write));
    *write = *request;
    struct log_write *last = map_get_id(&write->queue->busy, write->attempt_id);
    map_put_id(&write->queue->busy, write->attempt_id, write);
    if (last)
        last->next = write;
    else
        start_write(write);
}

static void on_write_done(void *task)
{
    struct log_write *write = task;
    struct log_queue *queue = write->queue;
    int64_t id = write->attempt_id;
    if (write->action == LOG_COMPRESS && write->compressor->compressed)
        map_put_id(&queue->compressors, id, write->compressor);
    else
        free_compressor(write->compressor);

    /* Compression is a separate step, so that the agent can send its next chunk meanwhile. */
    if (write->action == LOG_APPEND && !write->next &&
        log_compressor_is_behind(map_get_id(&queue->compressors, id), write->stored))
        enqueue(&(struct log_write){queue, id, LOG_COMPRESS});
    if (write->next)
        start_write(write->next);
    else
        map_remove_id(&queue->busy, id);

    if (write->failed && write->error.code != ERROR_CONFLICT)
        log_warning("%s", write->error.message);
    if (write->done)
        write->done(write->failed ? &write->error : NULL, write->stored, write->context);
    free(write);
}

void log_queue_start(struct log_queue *queue, uv_loop_t *loop)
{
    queue->loop = loop;
    queue->appenders = workers_start_pool(loop, APPEND_THREADS, false);
}

void log_queue_append(struct log_queue *queue, int64_t attempt_id, int64_t offset,
                      const char *bytes, size_t length, log_written *done, void *context)
{
    enqueue(
        &(struct log_write){queue, attempt_id, LOG_APPEND, done, context, bytes, length, offset});
}

void log_queue_finalize(struct log_queue *queue, int64_t attempt_id, const struct outcome *outcome,
                        log_written *done, void *context)
{
    enqueue(
        &(struct log_write){queue, attempt_id, LOG_FINALIZE, done, context, .outcome = outcome});
}

void log_queue_free(struct log_queue *queue)
{
    workers_stop(queue->appenders);
    map_free(&queue->busy, NULL);
    map_free(&queue->compressors, free_compressor);
}
