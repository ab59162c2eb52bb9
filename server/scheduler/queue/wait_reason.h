/* Explains why a job waits: which term no device matches, or what its devices are doing. */
#pragma once

#include "server/scheduler/state/entities.h"

/* The job must be queued. Returns one or more sentences, which the caller frees. */
char *wait_reason_describe(const struct scheduler *scheduler, const struct job *job);
