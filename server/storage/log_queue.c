#include "server/storage/log_queue.h"

#include <stdlib.h>

#include "common/os/log.h"
#include "server/storage/log_files.h"

#define APPEND_THREADS 2

enum log_action { LOG_APPEND, LOG_PACK, LOG_SEAL };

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
    struct log_compressor *packer; /* the write's own while it is under way; or NULL */

    struct log_write *next;
    bool failed;
    int64_t stored;
    struct error error;
};

static void free_packer(void *packer)
{
    if (packer)
        log_compressor_reset(packer);
    free(packer);
}

static void perform(void *task)
{
    struct log_write *write = task;
    const char *folder = write->queue->folder;
    if (write->action == LOG_APPEND)
        write->failed = !log_append(folder, write->attempt_id, write->offset, write->bytes,
                                    write->length, &write->stored, &write->error);
    else if (write->action == LOG_PACK)
        log_compress_ahead(folder, write->attempt_id, write->packer);
    else
        write->failed = !log_seal(folder, write->attempt_id, write->packer, write->outcome,
                                  &write->stored, &write->error);
}

static void on_performed(void *task);

static void begin(struct log_write *write)
{
    if (write->action == LOG_APPEND) {
        workers_run(write->queue->appenders, perform, on_performed, write);
        return;
    }
    write->packer = map_remove_id(&write->queue->packers, write->attempt_id);
    write->packer = write->packer ? write->packer : mem_alloc(sizeof(*write->packer));
    loop_run_task(write->queue->loop, perform, on_performed, write);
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
        begin(write);
}

static void on_performed(void *task)
{
    struct log_write *write = task;
    struct log_queue *queue = write->queue;
    int64_t id = write->attempt_id;
    if (write->action == LOG_PACK && write->packer->packed)
        map_put_id(&queue->packers, id, write->packer);
    else
        free_packer(write->packer);

    /* A step of its own, so that the agent sends its next piece meanwhile. */
    if (write->action == LOG_APPEND && !write->next &&
        log_compressor_is_behind(map_get_id(&queue->packers, id), write->stored))
        enqueue(&(struct log_write){queue, id, LOG_PACK});
    if (write->next)
        begin(write->next);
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

void log_queue_seal(struct log_queue *queue, int64_t attempt_id, const struct outcome *outcome,
                    log_written *done, void *context)
{
    enqueue(&(struct log_write){queue, attempt_id, LOG_SEAL, done, context, .outcome = outcome});
}

void log_queue_free(struct log_queue *queue)
{
    workers_stop(queue->appenders);
    map_free(&queue->busy, NULL);
    map_free(&queue->packers, free_packer);
}
