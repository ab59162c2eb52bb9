#include "agent/exec/watchdog.h"

#include <signal.h>
#include <stdlib.h>

#include "agent/job/spool_owners.h"
#include "agent/os/processes.h"
#include "common/os/log.h"
#include "common/os/loop.h"

#define CHECK_INTERVAL 500
/*
 * Each check that finds a process stopped adds STOP_PENALTY to its score, and any other check
 * subtracts 1. Six stops in a row therefore get it killed, but one every few seconds does not.
 */
#define STOP_PENALTY 10
#define FATAL_SCORE 60

struct watchdog {
    struct launcher_client *launcher;
    const char *spool;
    struct timer *timer;
    int scores[SPOOL_OWNER_COUNT];
    bool killed_supervisor;
};

/* Returns whether any process has that role for the spool. */
static bool check_owner(struct watchdog *watchdog, enum spool_owner role)
{
    int *score = &watchdog->scores[role];
    pid_t id = spool_owner_find(watchdog->spool, role);
    if (!id || !processes_is_stopped(id)) {
        *score -= *score > 0;
        return id != 0;
    }
    *score += STOP_PENALTY;
    bool is_fatal = *score >= FATAL_SCORE;
    log_warning("the %s of %s (process %d) was stopped%s",
                role == SPOOL_SUPERVISOR ? "supervisor" : "launcher", watchdog->spool, (int)id,
                is_fatal ? " repeatedly, and is killed" : ", and is continued");
    kill(id, is_fatal ? SIGKILL : SIGCONT);
    watchdog->killed_supervisor |= is_fatal && role == SPOOL_SUPERVISOR;
    return true;
}

static void on_timer(void *context)
{
    struct watchdog *watchdog = context;
    bool has_supervisor = check_owner(watchdog, SPOOL_SUPERVISOR);
    /* If the spool has no owner yet, a stopped launcher may not have read the request. */
    if (!check_owner(watchdog, SPOOL_LAUNCHER) && !has_supervisor)
        launcher_client_continue(watchdog->launcher);
    timer_start(watchdog->timer, CHECK_INTERVAL);
}

struct watchdog *watchdog_open(struct launcher_client *launcher, const char *spool)
{
    struct watchdog *watchdog = mem_alloc(sizeof(*watchdog));
    *watchdog = (struct watchdog){launcher, spool, timer_open(launcher->loop, on_timer, watchdog)};
    timer_start(watchdog->timer, CHECK_INTERVAL);
    return watchdog;
}

bool watchdog_killed_supervisor(const struct watchdog *watchdog)
{
    return watchdog && watchdog->killed_supervisor;
}

void watchdog_close(struct watchdog **watchdog)
{
    if (*watchdog)
        timer_close(&(*watchdog)->timer);
    free(*watchdog);
    *watchdog = NULL;
}
