#include "server/scheduler/state/effects.h"

#include <assert.h>

const char *const WORK_STATE_NAMES[] = {"queued", "running", "done", NULL};
const char *const ATTEMPT_STATE_NAMES[] = {"running", "stopping", "done", NULL};

static const bool WORK_MOVES[WORK_DONE + 1][WORK_DONE + 1] = {
    [WORK_QUEUED] = {[WORK_RUNNING] = true, [WORK_DONE] = true},
    [WORK_RUNNING] = {[WORK_QUEUED] = true, [WORK_DONE] = true},
};

static const bool ATTEMPT_MOVES[ATTEMPT_CLOSED + 1][ATTEMPT_CLOSED + 1] = {
    [ATTEMPT_WANTED] = {[ATTEMPT_ABANDONED] = true, [ATTEMPT_CLOSED] = true},
    [ATTEMPT_ABANDONED] = {[ATTEMPT_CLOSED] = true},
};

static void note_once(struct vec *list, void *entity, bool *noted)
{
    if (!*noted)
        vec_push(list, entity);
    *noted = true;
}

void changed_host(struct scheduler *scheduler, struct host *host)
{
    note_once(&scheduler->effects.hosts, host, &host->changed);
}

void changed_device(struct scheduler *scheduler, struct device *device)
{
    note_once(&scheduler->effects.devices, device, &device->changed);
}

void changed_run(struct scheduler *scheduler, struct run *run)
{
    note_once(&scheduler->effects.runs, run, &run->changed);
}

void changed_job(struct scheduler *scheduler, struct job *job)
{
    if (!job->changed)
        vec_push(&job->run->job_changes, job);
    note_once(&scheduler->effects.jobs, job, &job->changed);
}

void changed_attempt(struct scheduler *scheduler, struct attempt *attempt)
{
    note_once(&scheduler->effects.attempts, attempt, &attempt->changed);
}

void changed_history(struct scheduler *scheduler, const struct device *device, const char *kind,
                     const char *text)
{
    struct device_event *event = mem_alloc(sizeof(*event));
    *event = (struct device_event){device->id, kind, mem_strdup(text)};
    vec_push(&scheduler->effects.events, event);
}

void changed_desired_state(struct scheduler *scheduler, struct host *host)
{
    note_once(&scheduler->effects.hosts_to_notify, host, &host->needs_reply);
}

void move_run(struct scheduler *scheduler, struct run *run, enum work_state state)
{
    assert(WORK_MOVES[run->state][state] && state != WORK_QUEUED);
    run->state = state;
    changed_run(scheduler, run);
}

void move_job(struct scheduler *scheduler, struct job *job, enum work_state state)
{
    assert(WORK_MOVES[job->state][state]);
    job->state = state;
    changed_job(scheduler, job);
}

void move_attempt(struct scheduler *scheduler, struct attempt *attempt, enum attempt_state state)
{
    assert(ATTEMPT_MOVES[attempt->state][state]);
    attempt->state = state;
    changed_attempt(scheduler, attempt);
}
