/* Opens and closes the store. */
#include "server/db/store.h"

#include <fcntl.h>
#include <stdlib.h>

#include "common/os/file.h"
#include "server/db/background_writes.h"
#include "server/db/migrate.h"
#include "server/db/readers.h"
#include "server/db/writer.h"

static void close_connections(struct store *store)
{
    /* The last connection to close runs a checkpoint, which a read-only one cannot do. */
    for (size_t pool = 0; pool < POOL_COUNT; pool++) {
        for (size_t i = 0; i < READERS_PER_POOL; i++)
            db_close(&store->reader_dbs[pool][i]);
    }
    checkpointer_close(store->checkpointer);
    db_close(&store->writer_db);
    /* Closing any descriptor of a file releases all of this process's locks on it. */
    file_close(&store->lock_fd);
    map_free(&store->upserts, free);
    free(store);
}

static bool open_connections(struct store *store, const char *path, struct error *error)
{
    struct db *db = &store->writer_db;
    bool ok = db_open(db, path, true) && migrate(db);
    for (size_t pool = 0; pool < POOL_COUNT; pool++) {
        for (size_t i = 0; ok && i < READERS_PER_POOL; i++) {
            db = &store->reader_dbs[pool][i];
            ok = db_open(db, path, false);
        }
    }
    *error = db->error;
    store->checkpointer = ok ? checkpointer_open(&store->writer_db, path, error) : NULL;
    return store->checkpointer != NULL;
}

struct store *store_open(uv_loop_t *loop, const char *path, struct error *error)
{
    struct store *store = mem_alloc(sizeof(*store));
    store->lock_fd = -1;
    if (!open_connections(store, path, error)) {
        error_prefix(error, "cannot open %s", path);
        close_connections(store);
        return NULL;
    }
    char *index = mem_printf("%s-shm", sqlite3_db_filename(store->writer_db.handle, "main"));
    store->lock_fd = open(index, O_RDONLY | O_CLOEXEC);
    free(index);
    writer_start(store, loop);
    readers_start(store, loop);
    store->background_timer = timer_open(loop, background_writes_continue, store);
    return store;
}

struct db *store_loading_db(struct store *store)
{
    return &store->writer_db;
}

void store_drain(struct store *store)
{
    store->draining = true;
}

bool store_is_busy(const struct store *store)
{
    size_t pending = workers_pending(store->writer) + store->background.count;
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        pending += workers_pending(store->readers[pool]);
    return pending;
}

void store_close(struct store *store)
{
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        workers_stop(store->readers[pool]);
    writer_stop(store);
    timer_close(&store->background_timer);
    vec_free(&store->background);
    vec_free(&store->waiting_analyses);
    close_connections(store);
}
