/* Within server/scheduler: the life of runs and jobs, from submission to verdict. */
#pragma once

#include "server/scheduler/scheduler.h"

struct project *jobs_project(struct farm *farm, const char *name);
void jobs_add_run(struct farm *farm, struct run *run);
void jobs_add(struct farm *farm, struct job *job);

void jobs_free(struct job *job);
/* Takes the drafts of expansion.h over, and puts each where it has to wait. */
void jobs_admit(struct farm *farm, struct run *run, struct vec *drafts, struct instant now);

/* The same for a placeholder's own jobs. It becomes the first of them, since users know its id. */
void jobs_replace_placeholder(struct farm *farm, struct job *job, struct vec *drafts,
                              struct instant now);

/* Puts a queued job in the index, with what is left of its wait since job->queued_at. */
void jobs_enqueue(struct farm *farm, struct job *job, struct instant now);
void jobs_dequeue(struct farm *farm, struct job *job);
/* After a device is retired or found sick: ends the waits that only it could have ended. */
void jobs_give_up_on(struct farm *farm, const struct device *device, struct instant now);

/* Ends a job, and its run with the last one. */
void jobs_conclude(struct farm *farm, struct job *job, enum verdict verdict, const char *reason,
                   struct instant now);
void jobs_expire(struct farm *farm, struct job *job, struct instant now);
void jobs_cancel_run(struct farm *farm, struct run *run, const char *reason, struct instant now);
