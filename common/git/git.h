/* Within ci-workspace: runs git, which never prompts, runs no hook and knows no remote helper. */
#pragma once

#include "common/util/buffer.h"
#include "common/util/error.h"

/* A project's credential, and the one place where it may be shown. */
struct git_login {
    const char *credential;
    const char *url;      /* its scheme, host and port are that place */
    const char *key_file; /* where an SSH key may lie meanwhile */
};

struct git_call {
    const char *folder;
    const char *const *words;      /* ends with NULL */
    const struct git_login *login; /* or NULL */
    struct buffer *output;         /* gets standard output, unless it is NULL */
};
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sets this process's environment for git. Call it once, first. */
void git_prepare(const char *known_hosts);

/*
 * On failure the message is git's own, and the code is what can be told from it: ERROR_NOT_FOUND
 * for a revision, ERROR_REFUSED for a repository, ERROR_UNREACHABLE, or else ERROR_SYSTEM.
 */
bool git_run(const struct git_call *call, struct error *error);
