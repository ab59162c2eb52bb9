/* Within server/scheduler: records effects, and holds the two state machines of entities.h. */
#pragma once

#include "server/scheduler/scheduler.h"

void changed_host(struct scheduler *scheduler, struct host *host);
void changed_device(struct scheduler *scheduler, struct device *device);
void changed_run(struct scheduler *scheduler, struct run *run);
void changed_job(struct scheduler *scheduler, struct job *job);
void changed_attempt(struct scheduler *scheduler, struct attempt *attempt);
void changed_history(struct scheduler *scheduler, const struct device *device, const char *kind,
                     const char *text);
void changed_desired_state(struct scheduler *scheduler, struct host *host);

/* These record the change too. A move that the diagram lacks is a bug, and aborts. */
void move_run(struct scheduler *scheduler, struct run *run, enum work_state state);
void move_job(struct scheduler *scheduler, struct job *job, enum work_state state);
void move_attempt(struct scheduler *scheduler, struct attempt *attempt, enum attempt_state state);
