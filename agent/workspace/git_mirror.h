/* A bare repository that keeps what was fetched from one URL for one project. Hold it alone. */
#pragma once

#include "common/git/git.h"

struct mirror {
    const char *folder;
    const char *url;
    const struct git_login *login; /* or NULL */
};

/*
 * Returns the id of the commit that a revision names, for the caller to free, once the mirror has
 * it. Asks the server unless the revision is a whole id that is here already. Errors are
 * git_run()'s.
 */
char *mirror_obtain(const struct mirror *mirror, const char *revision, struct error *error);
