/* Makes a project's triggers as time passes: by asking for its branches, and by its schedules. */
#pragma once

#include "server/triggers/automation.h"

/* The project's settings must not change while it is open. The first poll comes after delay. */
struct poller *poller_open(struct automation *automation, struct registered_project *project, int64_t delay);
/* NULL is ignored. */
void poller_close(struct poller *poller);

/* {"at", "error"} of the last poll, or NULL before the first. */
json_t *poller_describe(const struct poller *poller);
