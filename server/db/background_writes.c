#include "server/db/background_writes.h"

#include <stdlib.h>

#include "server/db/readers.h"
#include "server/db/writer.h"

/* In milliseconds. */
#define CHECKPOINT_POLL_INTERVAL 1
#define RETRY_INTERVAL 100

struct background_write {
    write_call *call;
    void *data;
    store_done *done;
    void *context;
};

static void finish_first_write(struct store *store, const struct error *error)
{
    struct background_write *write = store->background.items[0];
    vec_remove(&store->background, write);
    write->done(error, write->context);
    free(write);
    timer_start(store->background_timer, 0);
    readers_continue(store);
}

static void on_write_tried(const struct error *error, void *context)
{
    struct store *store = context;
    struct error lock;
    store->background_running = false;
    if (error && error->code == ERROR_UNREACHABLE && !store_check_writable(store, &lock))
        timer_start(store->background_timer, RETRY_INTERVAL);
    else
        finish_first_write(store, error);
}

void background_writes_continue(void *context)
{
    struct store *store = context;
    struct error error;
    if (!store->background.count || store->background_running)
        return;
    const struct background_write *write = store->background.items[0];
    if (store->draining) {
        error_set(&error, ERROR_UNREACHABLE, "the server is stopping; try again in a moment");
        finish_first_write(store, &error);
    } else if (store->block_reason.code == ERROR_NO_SPACE) {
        finish_first_write(store, &store->block_reason);
    } else if (!store_check_writable(store, &error)) {
        timer_start(store->background_timer, RETRY_INTERVAL);
        readers_continue(store);
    } else if (checkpointer_is_running(store->checkpointer)) {
        /* The writer must itself copy all frames written during a checkpoint, so this waits. */
        timer_start(store->background_timer, CHECKPOINT_POLL_INTERVAL);
    } else {
        store->background_running = true;
        writer_try(store, write->call, write->data, on_write_tried, store);
    }
}

void batch_run_in_background(struct store *store, write_call *call, void *data, store_done *done,
                             void *context)
{
    struct background_write *write = mem_alloc(sizeof(*write));
    *write = (struct background_write){call, data, done, context};
    vec_push(&store->background, write);
    timer_start(store->background_timer, 0);
}

int64_t batch_checkpoint_backlog(const struct store *store)
{
    return checkpointer_backlog(store->checkpointer);
}
