#include "agent/cache/cache_evictor.h"

#include "common/os/clock.h"
#include "common/util/units.h"

#define SHORTEST_REST 250
#define LONGEST_REST MINUTE
#define REST_PER_WORK 20

static void trim(void *context)
{
    struct trimmer *trimmer = context;
    int64_t cap = trimmer->shelf.cap;
    trimmer->shelf.cap = trimmer->emptying ? 0 : cap;
    if (job_user_borrow(trimmer->user, &(struct error){0})) {
        shelf_trim(&trimmer->shelf);
        job_user_give_back(trimmer->user);
    }
    trimmer->shelf.cap = cap;
}

static void on_rested(void *context)
{
    struct trimmer *trimmer = context;
    trimmer->busy = false;
    if (trimmer->wanted)
        trimmer_request(trimmer);
}

static void on_trimmed(void *context)
{
    struct trimmer *trimmer = context;
    trimmer->emptying = false;
    if (trimmer->shelf.stopping)
        return;
    int64_t rest = SHORTEST_REST + REST_PER_WORK * (clock_steady() - trimmer->started);
    if (!trimmer->timer)
        trimmer->timer = timer_open(trimmer->loop, on_rested, trimmer);
    timer_start(trimmer->timer, rest < LONGEST_REST ? rest : LONGEST_REST);
}

void trimmer_request(struct trimmer *trimmer)
{
    trimmer->wanted = trimmer->busy;
    if (trimmer->busy || trimmer->shelf.stopping)
        return;
    trimmer->busy = true;
    trimmer->started = clock_steady();
    loop_run_task(trimmer->loop, trim, on_trimmed, trimmer);
}

void trimmer_empty(struct trimmer *trimmer)
{
    if (trimmer->busy)
        return;
    trimmer->emptying = true;
    trimmer_request(trimmer);
}

void trimmer_stop(struct trimmer *trimmer)
{
    trimmer->shelf.stopping = true;
    timer_close(&trimmer->timer);
}
