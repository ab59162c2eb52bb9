/* Keeps a copy of a run up to date by asking the server only for the jobs that changed. */
#pragma once

#include "server/cli/cli.h"

/* Start with run alone, which the watch takes over. End with run_watch_finish(). */
struct run_watch {
    json_t *run;     /* with all its jobs */
    json_t *changed; /* the jobs that the last update brought */
    size_t first_open;
};

/* Waits up to wait (in seconds) for the run to end, and then updates it. */
bool run_watch_update(struct cli *cli, struct run_watch *watch, const char *wait);
/* Returns the run, for the caller to release. */
json_t *run_watch_finish(struct run_watch *watch);
