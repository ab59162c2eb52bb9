/*
 * Builds the command line and the environment for one run of git, including its credential. Every
 * program runs git through this module: git.h runs the command and blocks, and git_process.h runs
 * it on a libuv loop.
 */
#pragma once

#include "common/util/buffer.h"
#include "common/util/error.h"
#include "common/util/vec.h"

/*
 * Says whose repository git works on. For the agent and the server, git never prompts, runs no
 * hook, uses no remote helper, and inherits only the GIT_* variables that say how to reach a host.
 */
enum git_profile {
    GIT_PROFILE_AGENT,
    GIT_PROFILE_SERVER,
    GIT_PROFILE_USER, /* a user's own checkout, with the user's environment and configuration */
};

/* A project's credential. It never appears on a command line. */
struct git_login {
    const char *credential; /* a token, USER:PASSWORD, or an SSH private key */
    const char *url;        /* a password is sent only to this URL's scheme, host and port */
    const char *key_file;   /* the path at which an SSH key is kept while git runs */
};

/* Only args is required. Nothing here is used after the function that takes it has returned. */
struct git_call {
    const char *dir;         /* the directory in which git runs */
    const char *const *args; /* NULL-terminated; see GIT_ARGS() */
    const struct git_login *login;
    struct buffer *output; /* the functions that block append git's standard output to it */
    enum git_profile profile;
    const char *git_dir;     /* the repository, if git should not search for it */
    const char *known_hosts; /* the file in which ssh records a host's key on first use */
    /* An index to use in place of the repository's. `dir` is then the work tree. */
    const char *index_file;
};

#define GIT_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct git_command {
    struct strings argv, env;
    char *key_file; /* the SSH key that git_command_free() removes, or NULL */
    char *password; /* the password that git was given, or NULL */
};

/* Fails only if an SSH key cannot be written. Call git_command_free() in either case. */
bool git_command_build(struct git_command *command, const struct git_call *call,
                       struct error *error);
/* Call this after git has exited. */
void git_command_free(struct git_command *command);

/* Returns true for an SSH private key, and false for a password or a token. */
bool git_credential_is_key(const char *credential);
