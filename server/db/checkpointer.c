/*
 * A commit can reset the write-ahead log only if all of the log has been checkpointed. The thread
 * therefore copies most of it, and the writer then copies the few frames that it added meanwhile.
 *
 * Older SQLite can corrupt a database if one connection resets the log just as another starts a
 * checkpoint. That cannot happen here. Only the writer starts the thread, between two commits, and
 * only while the log has uncopied frames. The log cannot be reset until the thread has copied them.
 */
#include "server/db/checkpointer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "common/os/log.h"

#define FRAMES_BETWEEN_CHECKPOINTS 1000

struct checkpointer {
    struct db db, *writer;
    int64_t page_size;
    uv_thread_t thread;
    uv_sem_t wakeup;
    atomic_bool running, stopping;
    atomic_int frames, copied; /* frames in the log, and frames that are checkpointed */

    /* The thread owns these while it is running, and the writer otherwise. */
    bool caught_up; /* the thread copied all that the log had when it started */
    int due_at;     /* the number of frames at which the thread starts again */
};

/* Returns true if the whole log was copied. An open read or an error can prevent that. */
static bool checkpoint(struct checkpointer *checkpointer, const struct db *db)
{
    int frames, copied;
    if (sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, &frames, &copied))
        return false;
    checkpointer->copied = copied;
    return copied == frames;
}

static void run_thread(void *argument)
{
    struct checkpointer *checkpointer = argument;
    for (;;) {
        uv_sem_wait(&checkpointer->wakeup);
        if (checkpointer->stopping)
            return;
        checkpointer->caught_up = checkpoint(checkpointer, &checkpointer->db);
        checkpointer->running = false;
    }
}

void checkpointer_run_now(struct checkpointer *checkpointer)
{
    if (!checkpointer->running)
        checkpoint(checkpointer, checkpointer->writer);
}

static int on_commit(void *context, sqlite3 *handle, const char *name, int frames)
{
    (void)handle;
    (void)name;
    struct checkpointer *checkpointer = context;
    bool was_reset = frames <= checkpointer->frames;
    checkpointer->frames = frames;
    if (checkpointer->running)
        return SQLITE_OK;
    if (was_reset || frames < checkpointer->copied) {
        checkpointer->copied = 0;
        checkpointer->caught_up = false;
        checkpointer->due_at = FRAMES_BETWEEN_CHECKPOINTS;
    }
    if (checkpointer->caught_up) {
        checkpointer->caught_up = false;
        checkpointer_run_now(checkpointer);
    } else if (frames >= checkpointer->due_at && frames > checkpointer->copied) {
        checkpointer->due_at = frames + FRAMES_BETWEEN_CHECKPOINTS;
        checkpointer->running = true;
        uv_sem_post(&checkpointer->wakeup);
    }
    return SQLITE_OK;
}

struct checkpointer *checkpointer_open(struct db *writer, const char *path, struct error *error)
{
    struct checkpointer *checkpointer = mem_alloc(sizeof(*checkpointer));
    struct db *db = &checkpointer->db;
    db_open(db, path, true);
    db_script(db, "PRAGMA synchronous = FULL");
    db_integer(db, "PRAGMA user_version", NULL); /* a read opens the log */
    checkpointer->page_size = db_integer(db, "PRAGMA page_size", NULL);
    if (!db_ok(db)) {
        *error = db->error;
        db_close(db);
        free(checkpointer);
        return NULL;
    }
    checkpointer->writer = writer;
    checkpointer->due_at = FRAMES_BETWEEN_CHECKPOINTS;
    if (uv_sem_init(&checkpointer->wakeup, 0) ||
        uv_thread_create(&checkpointer->thread, run_thread, checkpointer))
        log_fatal("cannot start a thread; raise this user's limit on processes");
    sqlite3_wal_hook(writer->handle, on_commit, checkpointer);
    return checkpointer;
}

void checkpointer_close(struct checkpointer *checkpointer)
{
    if (!checkpointer)
        return;
    sqlite3_wal_hook(checkpointer->writer->handle, NULL, NULL);
    checkpointer->stopping = true;
    uv_sem_post(&checkpointer->wakeup);
    uv_thread_join(&checkpointer->thread);
    uv_sem_destroy(&checkpointer->wakeup);
    db_close(&checkpointer->db);
    free(checkpointer);
}

bool checkpointer_is_running(struct checkpointer *checkpointer)
{
    return checkpointer->running;
}

int64_t checkpointer_log_size(struct checkpointer *checkpointer)
{
    return checkpointer->frames * checkpointer->page_size;
}

int64_t checkpointer_backlog(struct checkpointer *checkpointer)
{
    int frames = checkpointer->frames - checkpointer->copied;
    return frames > 0 ? frames * checkpointer->page_size : 0;
}
