/* Reads commits from the git checkout that contains the current directory, without changing it. */
#pragma once

#include "server/cli/cli.h"

struct git_history {
    struct cli *cli;                   /* errors go to cli->error */
    char *top;                         /* the root directory of the checkout */
    char *prefix;                      /* the path from the root to the current directory */
    struct strings missing_submodules; /* these were never checked out, and are left empty */
};

/* The caller must call git_history_close(), even if this fails. */
bool git_history_open(struct git_history *history, struct cli *cli);
void git_history_close(struct git_history *history);

/* Runs git, and returns its trimmed output, which the caller frees. Returns NULL if git fails. */
char *git_history_run(struct git_history *history, const char *const *words);
#define GIT_HISTORY_RUN(history, ...)                                                              \
    git_history_run(history, (const char *const[]){__VA_ARGS__, NULL})

/*
 * Uploads the current directory as it was at a commit, and sets "source" in spec. If the commit
 * does not have that directory, or a submodule's commit is not available, this uploads nothing and
 * sets *skip_reason, which the caller frees.
 */
bool git_history_upload(struct git_history *history, const char *commit, json_t *spec,
                        char **skip_reason);
