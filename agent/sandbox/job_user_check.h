/* Checks that --job-user really isolates jobs from the agent on this host. It changes nothing. */
#pragma once

#include "agent/os/job_user.h"

/* The file in the data directory that holds the agent's own token. */
#define AGENT_IDENTITY_FILE "identity.json"

struct job_user_check {
    const char *name;
    const struct job_user *user;
    const char *data;       /* the agent's data directory, which need not exist yet */
    const char *token_file; /* may be NULL */
    const char *setup;      /* the setup script; may be NULL */
};

/* Works like job_user_find(), but also fails if this process is not root. */
struct job_user *job_user_check_find(const char *name, struct error *error);

/*
 * Forks a child that becomes the user, and waits for it. The child checks that it can reach what
 * jobs need, and that it can neither read the agent's tokens nor replace the agent's files.
 */
bool job_user_check_run(const struct job_user_check *check, struct error *error);
