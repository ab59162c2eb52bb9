/* Within server/scheduler: admits a new run, whether it was submitted or retried. */
#pragma once

#include "server/scheduler/runs/jobs.h"

/* Takes the run, its spec and the drafts over if ok is set. Otherwise frees the run and drafts. */
struct run *submission_admit(struct scheduler *scheduler, struct run *run, struct run_spec *spec,
                             struct vec *drafts, bool ok, struct instant now);
void submission_free_drafts(struct vec *drafts);
