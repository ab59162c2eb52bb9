/* Runs git as a child process of a libuv loop, with a timeout in milliseconds. */
#pragma once

#include <uv.h>

#include "common/git/git_command.h"

/* If git failed, output is NULL and cause is a one-line reason. Neither outlives the callback. */
typedef void git_process_done(const struct buffer *output, const char *cause, void *context);

/* Calls done exactly once, and never before returning, unless the process is cancelled first. */
struct git_process *git_process_start(uv_loop_t *loop, const struct git_call *call, int64_t timeout,
                                      git_process_done *done, void *context);
/* Kills git. NULL is ignored. */
void git_process_cancel(struct git_process *git);

/*
 * Starts git and runs the loop until git exits. If `interrupted` is not NULL and becomes true
 * meanwhile, kills git and fails with ERROR_UNREACHABLE.
 */
bool git_process_run(uv_loop_t *loop, const struct git_call *call, int64_t timeout,
                     const bool *interrupted, struct error *error);
