/* Whether --job-user can keep its promise on this host. It changes nothing. */
#pragma once

#include "agent/os/job_user.h"

struct job_user_check {
    const char *name;
    const struct job_user *user;
    const char *data;       /* which need not exist yet */
    const char *token_file; /* or NULL */
    const char *setup;      /* or NULL */
};

/* As job_user_find(), but also fails unless we are root. */
struct job_user *job_user_check_find(const char *name, struct error *error);

/*
 * Tries, as the user, to reach what jobs need, and to read or replace what they must not. Costs a
 * fork, which it waits for.
 */
bool job_user_check_run(const struct job_user_check *isolation, struct error *error);
