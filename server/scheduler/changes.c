#include "server/scheduler/changes.h"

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

void changed_host(struct farm *farm, struct host *host)
{
    note_once(&farm->effects.hosts, host, &host->changed);
}

void changed_device(struct farm *farm, struct device *device)
{
    note_once(&farm->effects.devices, device, &device->changed);
}

void changed_run(struct farm *farm, struct run *run)
{
    note_once(&farm->effects.runs, run, &run->changed);
}

void changed_job(struct farm *farm, struct job *job)
{
    if (!job->changed)
        vec_push(&job->run->job_changes, job);
    note_once(&farm->effects.jobs, job, &job->changed);
}

void changed_attempt(struct farm *farm, struct attempt *attempt)
{
    note_once(&farm->effects.attempts, attempt, &attempt->changed);
}

void changed_history(struct farm *farm, const struct device *device, const char *kind,
                     const char *text)
{
    struct device_event *event = mem_alloc(sizeof(*event));
    *event = (struct device_event){device->id, kind, mem_strdup(text)};
    vec_push(&farm->effects.events, event);
}

void changed_desired_state(struct farm *farm, struct host *host)
{
    note_once(&farm->effects.news, host, &host->has_news);
}

void move_run(struct farm *farm, struct run *run, enum work_state state)
{
    assert(WORK_MOVES[run->state][state] && state != WORK_QUEUED);
    run->state = state;
    changed_run(farm, run);
}

void move_job(struct farm *farm, struct job *job, enum work_state state)
{
    assert(WORK_MOVES[job->state][state]);
    job->state = state;
    changed_job(farm, job);
}

void move_attempt(struct farm *farm, struct attempt *attempt, enum attempt_state state)
{
    assert(ATTEMPT_MOVES[attempt->state][state]);
    attempt->state = state;
    changed_attempt(farm, attempt);
}
