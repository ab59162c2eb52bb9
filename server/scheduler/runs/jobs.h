/* Within server/scheduler: the life of runs and jobs, from submission to verdict. */
#pragma once

#include "server/scheduler/scheduler.h"

struct project *jobs_project(struct scheduler *scheduler, const char *name);
void jobs_add_run(struct scheduler *scheduler, struct run *run);
void jobs_add(struct scheduler *scheduler, struct job *job);

void jobs_free(struct job *job);
/* Takes the drafts of expansion.h over, and puts each where it has to wait. */
void jobs_admit(struct scheduler *scheduler, struct run *run, struct vec *drafts, struct instant now);

/* The same for a placeholder's own jobs. It becomes the first of them, since users know its id. */
void jobs_replace_placeholder(struct scheduler *scheduler, struct job *job, struct vec *drafts,
                              struct instant now);

/* Puts a queued job in the index, with what is left of its wait since job->queued_at. */
void jobs_enqueue(struct scheduler *scheduler, struct job *job, struct instant now);
void jobs_dequeue(struct scheduler *scheduler, struct job *job);
/* After a device is retired or found sick: ends the waits that only it could have ended. */
void jobs_give_up_on(struct scheduler *scheduler, const struct device *device, struct instant now);

/* Ends a job, and its run with the last one. */
void jobs_conclude(struct scheduler *scheduler, struct job *job, enum verdict verdict, const char *reason,
                   struct instant now);
void jobs_expire(struct scheduler *scheduler, struct job *job, struct instant now);
void jobs_cancel_run(struct scheduler *scheduler, struct run *run, const char *reason, struct instant now);
