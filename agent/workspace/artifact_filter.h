/* Removes unreadable files, and files that contain a secret, from a job's artifacts. */
#pragma once

#include "agent/os/env.h"
#include "common/util/buffer.h"

/* The paths that were left out. A zeroed struct is empty. */
struct omissions {
    struct strings unreadable; /* each path is followed by the reason */
    struct strings secret;
};

/* Takes the reason from errno. */
void omissions_add_unreadable(struct omissions *omissions, const char *path);

/* Searches paths, link targets and file contents for secrets. secrets may be NULL. */
void artifact_filter(struct strings *paths, const struct env *secrets, struct omissions *omissions);

/* Adds "a, b and 3 more", on one line of at most 250 bytes and with secrets masked. */
void artifact_filter_list(const struct strings *paths, const struct env *secrets,
                          struct buffer *out);
