#include "common/os/workers.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "common/os/log.h"

/* Enough to yield the CPU promptly, but not so much that a busy machine starves the thread. */
#define NICE_INCREMENT 5

struct worker {
    uv_thread_t thread;
    struct workers *workers;
    void *state;
};

struct workers {
    uv_async_t finished_signal; /* the first member, so that freeing the handle frees the pool */
    const struct workers_config *config;
    struct worker *threads;
    size_t count;
    size_t pending; /* used only on the loop's thread */

    uv_mutex_t mutex; /* guards the members below */
    uv_cond_t has_work;
    struct vec waiting;
    struct vec finished;
    bool stopping;
};

/* Waits for work, with the mutex held. Returns false when it is time to stop. */
static bool take_tasks(struct workers *workers, struct vec *tasks)
{
    while (!workers->waiting.count && !workers->stopping)
        uv_cond_wait(&workers->has_work, &workers->mutex);
    if (workers->config->batched || workers->waiting.count <= 1) {
        *tasks = workers->waiting;
        workers->waiting = (struct vec){0};
    } else {
        vec_push(tasks, workers->waiting.items[0]);
        vec_remove(&workers->waiting, tasks->items[0]);
    }
    return tasks->count > 0;
}

/* Like workers_submit(), this unlocks the mutex before it wakes the other thread. */
static void return_finished(struct workers *workers, struct vec *tasks)
{
    uv_mutex_lock(&workers->mutex);
    for (size_t i = 0; i < tasks->count; i++)
        vec_push(&workers->finished, tasks->items[i]);
    uv_mutex_unlock(&workers->mutex);
    vec_free(tasks);
    uv_async_send(&workers->finished_signal);
}

static void lower_priority(void)
{
#ifdef __linux__ /* on other systems the priority applies to the whole process */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICE_INCREMENT);
#endif
}

static void run_worker(void *argument)
{
    const struct worker *worker = argument;
    struct workers *workers = worker->workers;
    struct vec tasks = {0};
    if (workers->config->low_priority)
        lower_priority();
    uv_mutex_lock(&workers->mutex);
    while (take_tasks(workers, &tasks)) {
        uv_mutex_unlock(&workers->mutex);
        workers->config->work(worker->state, &tasks);
        return_finished(workers, &tasks);
        uv_mutex_lock(&workers->mutex);
    }
    uv_mutex_unlock(&workers->mutex);
    vec_free(&tasks);
}

static void on_finished(uv_async_t *signal)
{
    struct workers *workers = (struct workers *)signal;
    uv_mutex_lock(&workers->mutex);
    struct vec tasks = workers->finished;
    workers->finished = (struct vec){0};
    uv_mutex_unlock(&workers->mutex);

    for (size_t i = 0; i < tasks.count; i++) {
        workers->pending--;
        workers->config->done(tasks.items[i]);
    }
    vec_free(&tasks);
}

struct workers *workers_start(uv_loop_t *loop, const struct workers_config *config, size_t count,
                              void *states, size_t state_size)
{
    struct workers *workers = mem_alloc(sizeof(*workers));
    workers->config = config;
    workers->count = count;
    workers->threads = mem_alloc(count * sizeof(*workers->threads));
    bool ok = uv_async_init(loop, &workers->finished_signal, on_finished) == 0 &&
              uv_mutex_init(&workers->mutex) == 0 && uv_cond_init(&workers->has_work) == 0;
    for (size_t i = 0; ok && i < count; i++) {
        struct worker *worker = &workers->threads[i];
        *worker = (struct worker){.workers = workers,
                                  .state = states ? (char *)states + i * state_size : NULL};
        ok = uv_thread_create(&worker->thread, run_worker, worker) == 0;
    }
    if (!ok)
        log_fatal("cannot start a thread; raise this user's limit on processes");
    return workers;
}

void workers_submit(struct workers *workers, void *task)
{
    workers->pending++;
    uv_mutex_lock(&workers->mutex);
    vec_push(&workers->waiting, task);
    uv_mutex_unlock(&workers->mutex);
    uv_cond_signal(&workers->has_work);
}

struct pool_task {
    loop_callback *work, *done;
    void *context;
};

static void run_pool_task(void *state, const struct vec *tasks)
{
    (void)state;
    const struct pool_task *task = tasks->items[0];
    task->work(task->context);
}

static void end_pool_task(void *task)
{
    const struct pool_task *ended = task;
    ended->done(ended->context);
    free(task);
}

struct workers *workers_start_pool(uv_loop_t *loop, size_t count, bool low_priority)
{
    static const struct workers_config normal = {run_pool_task, end_pool_task};
    static const struct workers_config low = {run_pool_task, end_pool_task, .low_priority = true};
    return workers_start(loop, low_priority ? &low : &normal, count, NULL, 0);
}

void workers_run(struct workers *pool, loop_callback *work, loop_callback *done, void *context)
{
    struct pool_task *task = mem_alloc(sizeof(*task));
    *task = (struct pool_task){work, done, context};
    workers_submit(pool, task);
}

size_t workers_pending(const struct workers *workers)
{
    return workers ? workers->pending : 0;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    uv_mutex_lock(&workers->mutex);
    workers->stopping = true;
    uv_cond_broadcast(&workers->has_work);
    uv_mutex_unlock(&workers->mutex);
    for (size_t i = 0; i < workers->count; i++)
        uv_thread_join(&workers->threads[i].thread);
    free(workers->threads);
    uv_cond_destroy(&workers->has_work);
    uv_mutex_destroy(&workers->mutex);
    loop_close_handle(&workers->finished_signal);
}
