#include "server/projects/url_checks.h"

#include <curl/curl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

#define URL_LIMIT 2000
#define BRANCH_LIMIT 255

static bool is_one_line(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == 0x7f)
            return false;
    }
    return text_is_utf8(text, strlen(text));
}

static char *clean_path(const char *path)
{
    char *clean = mem_strdup(path + strspn(path, "/"));
    while (text_ends_with(clean, "/"))
        clean[strlen(clean) - 1] = '\0';
    if (text_ends_with(clean, ".git"))
        clean[strlen(clean) - strlen(".git")] = '\0';
    return clean;
}

/* Takes "[user@]host[:port]", of that length. */
static bool read_host(struct remote *remote, const char *start, size_t length)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyz0123456789.-_[]:";
    const char *at = text_find_last(start, '@', length);
    const char *host = at ? at + 1 : start;
    char *name = text_lower(mem_strndup(host, length - (size_t)(host - start)));
    bool ok = *start != '-' && *name != '-' && !name[strspn(name, allowed)];
    char *port = strchr(name + (*name == '[' ? strcspn(name, "]") : 0), ':');
    if (port)
        *port = '\0';
    remote->host = name;
    return ok && *name;
}

static bool read_parts(struct remote *remote, const char *url)
{
    static const struct {
        const char *prefix;
        enum remote_kind kind;
    } schemes[] = {
        {"https://", REMOTE_HTTP},
        {"http://", REMOTE_HTTP},
        {"ssh://", REMOTE_SSH},
        {"git://", REMOTE_GIT},
    };

    /* With no scheme it is "user@host:path". */
    const char *start = url;
    remote->kind = REMOTE_SSH;
    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
        if (text_starts_with(url, schemes[i].prefix)) {
            start = url + strlen(schemes[i].prefix);
            remote->kind = schemes[i].kind;
        }
    }
    const char *end = start + strcspn(start, start == url ? ":/" : "/");
    if (start == url && (*end != ':' || end[1] == ':' || text_starts_with(end, "://")))
        return false;
    if (!*end || end[1] == '-' || !read_host(remote, start, (size_t)(end - start)))
        return false;
    remote->path = clean_path(end + 1);
    remote->site = remote->kind == REMOTE_HTTP ? mem_strndup(url, (size_t)(end - url))
                                               : mem_printf("https://%s", remote->host);
    return true;
}

/* Over HTTP the user's name is often the token itself. */
static bool holds_password(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (!scheme_end)
        return false;
    const char *start = scheme_end + strlen("://");
    const char *at = memchr(start, '@', strcspn(start, "/"));
    return at && (text_starts_with(url, "http") || memchr(start, ':', (size_t)(at - start)));
}

bool remote_parse(struct remote *remote, const char *url, struct error *error)
{
    *remote = (struct remote){REMOTE_LOCAL};
    if (holds_password(url))
        return error_set(error, ERROR_INVALID,
                         "the git URL holds a user or a password; leave that out, and give it as "
                         "the credential");
    bool is_local = *url == '/' || text_starts_with(url, "file:///");
    if (is_one_line(url) && strlen(url) <= URL_LIMIT && (is_local || read_parts(remote, url)))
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
    *remote = (struct remote){REMOTE_LOCAL};
}

bool web_url_check(const char *url, struct error *error)
{
    CURLU *parsed = mem_check(curl_url());
    bool valid = (text_starts_with(url, "http://") || text_starts_with(url, "https://")) &&
                 is_one_line(url) && !strchr(url, ' ') && strlen(url) <= URL_LIMIT &&
                 curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parsed);
    return valid || error_set(error, ERROR_INVALID, "that is no URL; write it like https://HOST");
}

bool web_url_check_base(char *url, struct error *error)
{
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    return web_url_check(url, error) &&
           ((!strpbrk(url, "?#") && !holds_password(url)) ||
            error_set(error, ERROR_INVALID, "the URL holds a user, ? or #; leave that out"));
}

char *web_url_site(const char *url)
{
    size_t scheme = strcspn(url, "/");
    scheme += strspn(url + scheme, "/");
    const char *end = url + scheme + strcspn(url + scheme, "/?#");
    const char *at = text_find_last(url, '@', (size_t)(end - url));
    const char *host = at ? at + 1 : url + scheme;
    return mem_printf("%.*s%.*s", (int)scheme, url, (int)(end - host), host);
}

bool branch_is_valid(const char *name)
{
    static const char *const forbidden[] = {"..", "//", "/.", "@{", ".lock/"};
    if (!name || !*name || strlen(name) > BRANCH_LIMIT || !is_one_line(name))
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
