/* The agent's interface to the launcher process and to the supervisors that the launcher forks. */
#pragma once

#include <uv.h>

#include "agent/job/secrets_fd.h"

/* Set loop and program, and set socket to -1. The launcher is started when it is first needed. */
struct launcher_client {
    uv_loop_t *loop;
    const char *program;
    int socket;
    uv_process_t *process;
};

/* Disconnects from the launcher, which keeps running until its last supervisor has exited. */
void launcher_client_close(struct launcher_client *launcher);
/* Sends SIGCONT to the launcher, if it has been started. */
void launcher_client_continue(const struct launcher_client *launcher);

/* Starts a supervisor for the plan in the spool. Returns the read end of SPOOL_WAKE, or -1. */
int launcher_client_start_job(struct launcher_client *launcher, const char *spool,
                              const struct job_secrets *secrets, struct error *error);
/* Returns the read end of SPOOL_WAKE for a job that a previous agent process started, or -1. */
int launcher_client_open_wake(const char *spool);
/* Returns whether a supervisor or a launcher still has the spool locked. */
bool launcher_client_is_supervised(const char *spool);
/* Asks the spool's supervisor to stop its job. Does nothing if there is no supervisor. */
void launcher_client_stop_job(const char *spool);
