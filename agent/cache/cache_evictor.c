#include "agent/cache/cache_evictor.h"

#include "common/os/clock.h"
#include "common/util/units.h"

#define SHORTEST_REST 250
#define LONGEST_REST MINUTE
#define REST_PER_WORK 20

static void trim(void *context)
{
    struct cache_evictor *trimmer = context;
    int64_t cap = trimmer->lru_dir.cap;
    trimmer->lru_dir.cap = trimmer->emptying ? 0 : cap;
    if (job_user_impersonate(trimmer->user, &(struct error){0})) {
        lru_dir_evict(&trimmer->lru_dir);
        job_user_restore(trimmer->user);
    }
    trimmer->lru_dir.cap = cap;
}

static void on_rested(void *context)
{
    struct cache_evictor *trimmer = context;
    trimmer->busy = false;
    if (trimmer->wanted)
        cache_evictor_request(trimmer);
}

static void on_trimmed(void *context)
{
    struct cache_evictor *trimmer = context;
    trimmer->emptying = false;
    if (trimmer->lru_dir.stopping)
        return;
    int64_t rest = SHORTEST_REST + REST_PER_WORK * (clock_monotonic() - trimmer->started);
    if (!trimmer->timer)
        trimmer->timer = timer_open(trimmer->loop, on_rested, trimmer);
    timer_start(trimmer->timer, rest < LONGEST_REST ? rest : LONGEST_REST);
}

void cache_evictor_request(struct cache_evictor *trimmer)
{
    trimmer->wanted = trimmer->busy;
    if (trimmer->busy || trimmer->lru_dir.stopping)
        return;
    trimmer->busy = true;
    trimmer->started = clock_monotonic();
    loop_run_task(trimmer->loop, trim, on_trimmed, trimmer);
}

void cache_evictor_evict_all(struct cache_evictor *trimmer)
{
    if (trimmer->busy)
        return;
    trimmer->emptying = true;
    cache_evictor_request(trimmer);
}

void cache_evictor_stop(struct cache_evictor *trimmer)
{
    trimmer->lru_dir.stopping = true;
    timer_close(&trimmer->timer);
}
