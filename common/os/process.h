/* Runs a short-lived program from a libuv loop and collects what it prints. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "common/util/buffer.h"

/* Valid during the callback alone. */
struct process_result {
    bool ok;              /* it exited with status 0 */
    char ending[128];     /* "exited with status 1", "died of SIGSEGV", "hung for 15s", ... */
    int exit_status;      /* -1 unless it exited */
    int hung_group;       /* its process group, if it was still there at the deadline */
    struct buffer output; /* standard output */
    struct buffer errors; /* the start of standard error */
};

typedef void process_done(const struct process_result *result, void *context);

/*
 * env may be NULL to inherit ours. Calls done once, later. At the deadline the program and its
 * group are killed and done is called without waiting for them: one stuck in a driver may never go.
 */
struct process *process_run(uv_loop_t *loop, char *const *argv, char *const *env, int64_t deadline,
                            process_done *done, void *context);
/* Before done is called: kills the program and its group, and done never is. NULL is ignored. */
void process_cancel(struct process *process);
