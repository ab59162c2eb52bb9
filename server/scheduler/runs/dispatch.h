/* Starts waiting jobs on free devices. */
#pragma once

#include "server/scheduler/state/entities.h"

/* Every event that frees a device or queues a job ends by calling this. */
void dispatch_jobs(struct scheduler *scheduler, struct instant now);
