/* Checks on the URLs, branches and commits that reach git and libcurl. */
#pragma once

#include "common/git/commit_id.h"
#include "common/util/error.h"
#include "common/util/vec.h"

#define BRANCH_PREFIX "refs/heads/"

enum remote_kind { REMOTE_LOCAL, REMOTE_HTTP, REMOTE_SSH, REMOTE_GIT };

/* A git URL, taken apart. A local one has no parts. */
struct remote {
    enum remote_kind kind;
    char *host; /* in lower case */
    char *site; /* where its web pages should be: "https://host:port" */
    char *path; /* without the slashes around it, and without ".git" */
};

/* Refuses what git could take for an option or a helper's command, and a URL with a password. */
bool remote_parse(struct remote *remote, const char *url, struct error *error);
void remote_free(struct remote *remote);

/* An http or https URL. The message does not quote it, since a chat service's is a secret. */
bool web_url_check(const char *url, struct error *error);
/* The same for one that paths are added to. Drops its final slashes. */
bool web_url_check_base(char *url, struct error *error);
/* Its scheme, host and port, for the caller to free. */
char *web_url_site(const char *url);

/* As `git check-ref-format`, and also UTF-8 of at most 255 bytes. */
bool branch_is_valid(const char *name);
/*
 * In a pattern * matches anything, slashes too, and ! first excludes. The last match decides. With
 * none, a branch is in unless some pattern includes.
 */
bool branch_matches(const struct strings *patterns, const char *name);
