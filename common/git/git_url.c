#include "common/git/git_url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/util/buffer.h"
#include "common/util/text.h"

#define SCHEME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+.-"

struct git_url_parts git_url_split(const char *url)
{
    struct git_url_parts parts = {0};
    size_t first = strcspn(url, ":/");
    if (url[first] != ':')
        return parts;
    if (text_starts_with(url + first, "://")) {
        parts.authority = first + strlen("://");
        /* libcurl also ends the host at '?' or '#', and we must agree with it on the host. */
        parts.path = parts.authority + strcspn(url + parts.authority, "/?#");
    } else {
        const char *bracket = memchr(url, '[', first) ? strstr(url, "]:") : NULL;
        parts.path = bracket ? (size_t)(bracket + 1 - url) : first;
    }
    const char *at = text_find_last(url + parts.authority, '@', parts.path - parts.authority);
    parts.host = at ? (size_t)(at + 1 - url) : parts.authority;
    return parts;
}

enum git_transport git_url_transport(const char *url)
{
    static const struct {
        const char *start;
        enum git_transport transport;
    } schemes[] = {
        {"http://", GIT_HTTP}, {"https://", GIT_HTTP}, {"ssh://", GIT_SSH}, {"file://", GIT_LOCAL}};
    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
        if (strncasecmp(url, schemes[i].start, strlen(schemes[i].start)) == 0)
            return schemes[i].transport;
    }
    struct git_url_parts parts = git_url_split(url);
    return parts.authority ? GIT_OTHER : parts.path ? GIT_SSH : GIT_LOCAL;
}

/*
 * Returns the offset after "user@", or `authority` if there is none. Unlike git_url_split(), this
 * looks past a '?' or a '#', which may be part of a password and which ssh does not stop at.
 */
static size_t end_of_user(const char *url, size_t authority)
{
    const char *at = text_find_last(url + authority, '@', strcspn(url + authority, "/"));
    return at ? (size_t)(at + 1 - url) : authority;
}

bool git_url_has_user(const char *url)
{
    size_t authority = git_url_split(url).authority;
    return authority && end_of_user(url, authority) > authority;
}

bool git_url_has_password(const char *url)
{
    size_t authority = git_url_split(url).authority;
    return authority && memchr(url + authority, ':', end_of_user(url, authority) - authority);
}

bool git_url_looks_like_command(const char *url)
{
    size_t authority = git_url_split(url).authority;
    /* For "NAME::ADDRESS", git runs the program git-remote-NAME. */
    return url[0] == '-' || url[authority] == '-' || url[end_of_user(url, authority)] == '-' ||
           text_starts_with(url + strspn(url, SCHEME_CHARACTERS), "::");
}

char *git_url_host(const char *url)
{
    struct git_url_parts parts = git_url_split(url);
    char *host = text_lower(mem_strndup(url + parts.host, parts.path - parts.host));
    char *after_brackets = host + (*host == '[' ? strcspn(host, "]") : 0);
    after_brackets[strcspn(after_brackets, ":")] = '\0';
    return host;
}

char *git_url_origin(const char *url)
{
    struct git_url_parts parts = git_url_split(url);
    if (git_url_transport(url) == GIT_LOCAL)
        return mem_alloc(1);
    return text_lower(mem_printf("%s%.*s%.*s", parts.authority ? "" : "ssh://",
                                 (int)parts.authority, url, (int)(parts.path - parts.host),
                                 url + parts.host));
}

bool git_url_is_plain(const char *url)
{
    if (git_url_transport(url) == GIT_LOCAL)
        return url[0] == '/' || git_url_split(url).authority;
    char *origin = git_url_origin(url);
    bool plain = !origin[strspn(origin, "abcdefghijklmnopqrstuvwxyz0123456789.-_:/[]+")];
    free(origin);
    return plain;
}

char *git_url_public(const char *url)
{
    struct git_url_parts parts = git_url_split(url);
    if (git_url_transport(url) != GIT_HTTP)
        return mem_printf("%s", url);
    return mem_printf("%.*s%s", (int)parts.authority, url, url + parts.host);
}

static void drop_final_slashes(struct buffer *path)
{
    while (text_ends_with(buffer_text(path), "/"))
        buffer_truncate(path, path->length - 1);
}

char *git_url_resolve(const char *base, const char *url)
{
    if (!text_starts_with(url, "./") && !text_starts_with(url, "../"))
        return mem_strdup(url);
    struct git_url_parts parts = git_url_split(base);
    bool is_scp = parts.path && !parts.authority;
    size_t root = parts.path + is_scp;
    struct buffer path = {0};
    bool ok = true;
    buffer_add(&path, base + root);
    for (; text_starts_with(url, "./") || text_starts_with(url, "../");
         url = strchr(url, '/') + 1) {
        drop_final_slashes(&path);
        if (url[1] == '/')
            continue;
        const char *slash = strrchr(path.data, '/');
        ok &= path.length > 0;
        buffer_truncate(&path, slash ? (size_t)(slash - path.data) : 0);
    }
    bool needs_slash = path.length || !is_scp || base[root] == '/';
    char *resolved =
        ok ? mem_printf("%.*s%s%s%s", (int)root, base, path.data, needs_slash ? "/" : "", url)
           : NULL;
    buffer_free(&path);
    /* The new path could complete a "://" or a "]:", which would change the host. */
    if (resolved && parts.path && git_url_split(resolved).path != parts.path)
        mem_replace(&resolved, NULL);
    return resolved;
}
