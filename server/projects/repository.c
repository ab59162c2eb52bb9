#include "server/projects/repository.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/client/web_url.h"
#include "common/util/text.h"

#define BRANCH_LIMIT 255

static char *clean_path(const char *path)
{
    char *clean = mem_strdup(path + strspn(path, "/"));
    while (text_ends_with(clean, "/"))
        clean[strlen(clean) - 1] = '\0';
    if (text_ends_with(clean, ".git"))
        clean[strlen(clean) - strlen(".git")] = '\0';
    return clean;
}

static bool has_known_scheme(const char *url)
{
    return text_starts_with(url, "https://") || text_starts_with(url, "http://") ||
           text_starts_with(url, "ssh://") || text_starts_with(url, "git://");
}

static bool parse_network_url(struct remote *remote, const char *url)
{
    struct git_url_parts parts = git_url_split(url);
    const char *path = url + parts.path;
    bool well_formed =
        parts.authority ? has_known_scheme(url) && *path == '/' : parts.path && path[1] != ':';
    if (!well_formed || path[1] == '-' || !git_url_is_plain(url) || git_url_looks_like_command(url))
        return false;
    remote->transport = git_url_transport(url);
    remote->host = git_url_host(url);
    remote->path = clean_path(path + 1);
    remote->site = remote->transport == GIT_HTTP ? mem_strndup(url, parts.path)
                                                 : mem_printf("https://%s", remote->host);
    return *remote->host;
}

bool remote_parse(struct remote *remote, const char *url, struct error *error)
{
    *remote = (struct remote){GIT_LOCAL};
    /* In an HTTP URL, the user name is often the token itself. */
    if (git_url_has_password(url) || (git_url_transport(url) == GIT_HTTP && git_url_has_user(url)))
        return error_set(error, ERROR_INVALID,
                         "the git URL holds a user or a password; leave that out, and give it as "
                         "the credential");
    bool is_local = *url == '/' || text_starts_with(url, "file:///");
    if (text_is_one_line(url) && strlen(url) <= URL_LIMIT &&
        (is_local || parse_network_url(remote, url)))
        return true;
    remote_free(remote);
    return error_set(error, ERROR_INVALID,
                     "that is no git URL; give https://HOST/PATH, ssh://HOST/PATH, USER@HOST:PATH "
                     "or an absolute path");
}

void remote_free(struct remote *remote)
{
    free(remote->host);
    free(remote->site);
    free(remote->path);
    *remote = (struct remote){GIT_LOCAL};
}

bool branch_is_valid(const char *name)
{
    static const char *const forbidden[] = {"..", "//", "/.", "@{", ".lock/"};
    if (!name || !*name || strlen(name) > BRANCH_LIMIT || !text_is_one_line(name))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(forbidden); i++) {
        if (strstr(name, forbidden[i]))
            return false;
    }
    return !strpbrk(name, " ~^:?*[\\") && !strchr("./", *name) &&
           !strchr("./", name[strlen(name) - 1]) && !text_ends_with(name, ".lock");
}

bool branch_matches(const struct strings *patterns, const char *name)
{
    bool only_excludes = true;
    for (size_t i = patterns->count; i-- > 0;) {
        bool excludes = *patterns->items[i] == '!';
        if (fnmatch(patterns->items[i] + excludes, name, 0) == 0)
            return !excludes;
        only_excludes &= excludes;
    }
    return only_excludes;
}
