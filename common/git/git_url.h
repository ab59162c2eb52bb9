/*
 * Parses the addresses of git repositories: URLs, the scp-like form "user@host:path", and local
 * paths. libcurl cannot parse the last two, and ci-workspace does not link it. HTTP URLs that go to
 * libcurl are parsed by libcurl itself, in common/client/web_url.h.
 *
 * The caller frees every `char *` result.
 */
#pragma once

#include <stdbool.h>

#include "common/util/mem.h"

enum git_transport { GIT_LOCAL, GIT_HTTP, GIT_SSH, GIT_OTHER };

/* Offsets into an address. They are all 0 for a local path. */
struct git_url_parts {
    size_t authority; /* after "://"; 0 in the scp-like form */
    size_t host;      /* after "user@" */
    size_t path;      /* at the character that ends the host and its port */
};

struct git_url_parts git_url_split(const char *url);
enum git_transport git_url_transport(const char *url);

/* These test a URL with a scheme for "user@" and for "user:password@". */
bool git_url_has_user(const char *url);
bool git_url_has_password(const char *url);
/* Returns true if git or ssh could read the address as an option or as a remote helper to run. */
bool git_url_looks_like_command(const char *url);
/* Returns true for an absolute path, and for a host that has no special characters. */
bool git_url_is_plain(const char *url);

/* Returns the host in lower case, without a port. */
char *git_url_host(const char *url) NEVER_NULL;
/* Returns lower-case "scheme://host:port", "ssh://host" for the scp-like form, or "" if local. */
char *git_url_origin(const char *url) NEVER_NULL;
/* Removes the user and password from an HTTP URL, so that it can be shown or given to a job. */
char *git_url_public(const char *url) NEVER_NULL;
/*
 * Resolves a submodule's URL, which may start with "./" or "../", against its parent repository's.
 * Returns NULL if the result would leave base's host.
 */
char *git_url_resolve(const char *base, const char *url);
