/* Runs a short-lived program from a libuv loop and collects what it prints. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "common/util/buffer.h"

/* The result is valid only during the callback. */
struct process_result {
    bool ok;              /* it exited with status 0 */
    char ending[128];     /* "exited with status 1", "died of SIGSEGV", "hung for 15s", ... */
    int exit_status;      /* -1 unless it exited */
    int hung_group;       /* its process group if it was still running at the timeout, or 0 */
    struct buffer output; /* standard output */
    struct buffer errors; /* the start of standard error */
};

typedef void process_done(const struct process_result *result, void *context);

/*
 * Starts a program in its own process group. If env is NULL, the program inherits the environment.
 * Calls done exactly once, and never before returning. After `timeout` milliseconds the group is
 * killed, and done is called without waiting, because a process that is stuck in a driver may never
 * exit.
 */
struct process *process_run(uv_loop_t *loop, char *const *argv, char *const *env, int64_t timeout,
                            process_done *done, void *context);
/* Kills the group, and done is never called. Call it only before done. NULL is ignored. */
void process_cancel(struct process *process);
