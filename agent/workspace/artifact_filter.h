/* Removes from a job's artifacts those that cannot be read and those that contain a secret. */
#pragma once

#include "agent/os/env.h"
#include "common/util/buffer.h"
#include "common/util/json.h"

/* The paths that were left out. A zeroed struct is empty. */
struct omissions {
    struct strings unreadable; /* each with its cause */
    struct strings secret;
};

/* Takes the cause from errno. */
void omissions_add_unreadable(struct omissions *omissions, const char *path);

/* A secret counts in a path, in a link's target and in a file's contents. secrets may be NULL. */
void artifact_filter(struct strings *paths, const struct env *secrets, struct omissions *omissions);

/* Adds "a, b and 3 more", on one line of at most 250 bytes and with secrets masked. */
void artifact_filter_list(const struct strings *paths, const struct env *secrets,
                          struct buffer *out);
