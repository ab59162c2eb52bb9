#include "common/git/git_url.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/util/buffer.h"
#include "common/util/text.h"

/* Positions in an address. All are 0 for a local path. */
struct parts {
    size_t authority; /* past "://"; 0 in scp's form */
    size_t host;      /* past "user@" */
    size_t path;      /* at the slash or colon that ends the host and its port */
};

static struct parts take_apart(const char *url)
{
    struct parts parts = {0};
    size_t first = strcspn(url, ":/");
    if (url[first] != ':')
        return parts;
    if (text_starts_with(url + first, "://")) {
        parts.authority = first + strlen("://");
        /* libcurl ends the host at '?' and '#' too, and it is where it connects that counts. */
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
    struct parts parts = take_apart(url);
    return parts.authority ? GIT_OTHER : parts.path ? GIT_SSH : GIT_LOCAL;
}

char *git_url_origin(const char *url)
{
    struct parts parts = take_apart(url);
    if (git_url_transport(url) == GIT_LOCAL)
        return mem_alloc(1);
    return text_lower(mem_printf("%s%.*s%.*s", parts.authority ? "" : "ssh://",
                                 (int)parts.authority, url, (int)(parts.path - parts.host),
                                 url + parts.host));
}

bool git_url_is_plain(const char *url)
{
    if (git_url_transport(url) == GIT_LOCAL)
        return url[0] == '/' || take_apart(url).authority;
    char *origin = git_url_origin(url);
    bool plain = !origin[strspn(origin, "abcdefghijklmnopqrstuvwxyz0123456789.-_:/[]+")];
    free(origin);
    return plain;
}

char *git_url_public(const char *url)
{
    struct parts parts = take_apart(url);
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
    struct parts parts = take_apart(base);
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
    /* A path may complete a "://" or a "]:", and so become part of the host. */
    if (resolved && parts.path && take_apart(resolved).path != parts.path)
        mem_replace(&resolved, NULL);
    return resolved;
}
