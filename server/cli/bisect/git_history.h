/* The commits of the checkout that holds the current folder. Nothing here writes to it. */
#pragma once

#include "server/cli/cli.h"

struct history {
    struct cli *cli;       /* errors go to cli->error */
    char *top;             /* the checkout's folder */
    char *prefix;          /* from there to the current folder */
    struct strings absent; /* submodules that were never checked out, and are left empty */
};

/* Whatever the result, the caller calls history_close(). */
bool history_open(struct history *history, struct cli *cli);
void history_close(struct history *history);

/* What git printed, without the space around it, for the caller to free; or NULL. */
char *history_git(struct history *history, const char *const *words);
#define HISTORY_GIT(history, ...) history_git(history, (const char *const[]){__VA_ARGS__, NULL})

/*
 * Sends the current folder as it was at a commit, and sets source in spec. If that commit lacks the
 * folder, or the checkout lacks one of its submodules' commits, it sets *lack instead.
 */
bool history_send(struct history *history, const char *commit, json_t *spec, char **lack);
