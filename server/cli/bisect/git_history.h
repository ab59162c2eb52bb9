/* The commits of the checkout that holds the current folder. Nothing here writes to it. */
#pragma once

#include "server/cli/cli.h"

struct git_history {
    struct cli *cli;       /* errors go to cli->error */
    char *top;             /* the checkout's folder */
    char *prefix;          /* from there to the current folder */
    struct strings absent; /* submodules that were never checked out, and are left empty */
};

/* Whatever the result, the caller calls git_history_close(). */
bool git_history_open(struct git_history *history, struct cli *cli);
void git_history_close(struct git_history *history);

/* What git printed, without the space around it, for the caller to free; or NULL. */
char *git_history_run(struct git_history *history, const char *const *words);
#define GIT_HISTORY_RUN(history, ...) git_history_run(history, (const char *const[]){__VA_ARGS__, NULL})

/*
 * Sends the current folder as it was at a commit, and sets source in spec. If that commit lacks the
 * folder, or the checkout lacks one of its submodules' commits, it sets *lack instead.
 */
bool git_history_upload(struct git_history *history, const char *commit, json_t *spec, char **lack);
