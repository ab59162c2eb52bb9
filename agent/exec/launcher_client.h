/* The agent's side of the launcher, and of the supervisors that it forks. */
#pragma once

#include <uv.h>

#include "common/util/json.h"

/* Start with the loop, the program, and socket -1. The launcher is started when first needed. */
struct launcher {
    uv_loop_t *loop;
    const char *program;
    int socket;
    uv_process_t *process;
};

/* Lets the launcher go. It stays until its last supervisor has ended. */
void launcher_close(struct launcher *launcher);

/* Sends SIGCONT to the launcher, if there is one. */
void launcher_continue(const struct launcher *launcher);

/*
 * Has a supervisor carry out the plan in spool. Returns the read end of its wake FIFO, or -1. pouch
 * may be NULL.
 */
int supervisor_start(struct launcher *launcher, const char *spool, const json_t *pouch,
                     struct error *error);
/* The same descriptor for a supervisor that an earlier agent started, or -1. */
int supervisor_listen(const char *spool);
bool supervisor_is_alive(const char *spool);
void supervisor_stop(const char *spool);
