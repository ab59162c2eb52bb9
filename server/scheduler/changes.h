/* Within server/scheduler: records effects, and holds the two state machines of entities.h. */
#pragma once

#include "server/scheduler/scheduler.h"

void changed_host(struct farm *farm, struct host *host);
void changed_device(struct farm *farm, struct device *device);
void changed_run(struct farm *farm, struct run *run);
void changed_job(struct farm *farm, struct job *job);
void changed_attempt(struct farm *farm, struct attempt *attempt);
void changed_history(struct farm *farm, const struct device *device, const char *kind,
                     const char *text);
void changed_desired_state(struct farm *farm, struct host *host);

/* These record the change too. A move that the diagram lacks is a bug, and aborts. */
void move_run(struct farm *farm, struct run *run, enum work_state state);
void move_job(struct farm *farm, struct job *job, enum work_state state);
void move_attempt(struct farm *farm, struct attempt *attempt, enum attempt_state state);
