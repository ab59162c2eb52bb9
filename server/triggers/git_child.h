/* Runs git for one project, as a child of the loop with a deadline. */
#pragma once

#include "common/os/process.h"
#include "common/util/error.h"

/* Borrowed for the call of git_child_run() alone. */
struct git_place {
    uv_loop_t *loop;
    const char *folder;      /* the bare repository, which need not exist */
    const char *scratch;     /* a private folder, for an SSH key while it is in use */
    const char *known_hosts; /* where ssh notes a host's key the first time */
    const char *url;
    const char *credential; /* or NULL; it reaches git through the environment alone */
};

/* output is NULL if it failed, and cause is then git's reason in one line. */
typedef void git_child_done(const struct buffer *output, const char *cause, void *context);

/* arguments ends with NULL. Calls done once, later, unless it is cancelled first. */
struct git_child *git_child_run(const struct git_place *place, const char *const *arguments,
                                int64_t deadline, git_child_done *done, void *context);
/* NULL is ignored. */
void git_child_cancel(struct git_child *call);
