/* The addresses of git repositories: URLs, scp's "user@host:path", and local paths. */
#pragma once

#include <stdbool.h>

#include "common/util/mem.h"

enum git_transport { GIT_LOCAL, GIT_HTTP, GIT_SSH, GIT_OTHER };

enum git_transport git_url_transport(const char *url);
/* Whether it is an absolute path, or has a host that cannot be read as anything more. */
bool git_url_is_plain(const char *url);

/* Results are for the caller to free. */

/* "https://host:port" in lower case, without a user; "ssh://host" for scp's form; "" if local. */
char *git_url_origin(const char *url) NEVER_NULL;
/* Without the user and password of an HTTP URL: for messages, and for the job's eyes. */
char *git_url_public(const char *url) NEVER_NULL;
/* A submodule's URL, which may start with "./" or "../". NULL if it climbs past base's host. */
char *git_url_resolve(const char *base, const char *url);
