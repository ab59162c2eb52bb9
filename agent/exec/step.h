/* Within the supervisor: runs one program to its end, and leaves none of its processes behind. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/exec/resources/resource_monitor.h"
#include "agent/sandbox/mount_ns.h"

/* A shell reports its child's death as this plus the signal. */
#define SHELL_SIGNAL_BASE 128

struct step {
    char *const *argv; /* looked up in the PATH of env */
    char *const *env;  /* NULL for our own */
    const char *folder;
    const struct mount_ns *view; /* NULL for the host's */
    const struct job_user *user;  /* NULL for our own */
    int input; /* a descriptor for its standard input; 0 leaves it ours, which is empty */
    int64_t timeout;
    int64_t grace;
    struct resource_monitor *monitor; /* NULL for any step but the job's command */
    int stop_fd;                      /* readable once the step is no longer wanted */
    int children_fd;                  /* from signals_watch_children() */
    /* Gets standard output and error, as they come and in the order in which they were written. */
    void (*output)(const char *bytes, size_t length, void *context);
    void *context;
};

struct step_result {
    int fork_error;          /* errno, if we could not make a process */
    int exec_error;          /* errno, if the program could not be run */
    struct error host_error; /* if it could not have its view or user; exec_error is set too */
    bool timed_out;
    bool stopped;
    bool unkillable; /* some process outlasted SIGKILL, as one stuck in a driver does */
    int group;       /* its processes' */
    int wait_status;
    int64_t duration; /* until the program itself ended */
};

struct step_result step_run(const struct step *step);
