/* Keeps a copy of a run up to date by asking the server only for the jobs that changed. */
#pragma once

#include "server/cli/cli.h"

/* Initialize only `run`, of which the watch takes ownership. Call run_watch_finish() at the end. */
struct run_watch {
    json_t *run;       /* includes all of its jobs */
    json_t *changed;   /* the jobs in the last update */
    size_t first_open; /* the index of the first job that is not done */
};

/* Waits up to `wait` seconds for the run to finish, and then updates the copy. */
bool run_watch_update(struct cli *cli, struct run_watch *watch, const char *wait);
/* Returns the run, which the caller releases. */
json_t *run_watch_finish(struct run_watch *watch);
