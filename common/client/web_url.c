#include "common/client/web_url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/git/git_url.h"
#include "common/util/text.h"

/* Returns one part of a URL, after replacing its host if new_host is not NULL. */
static char *get_part(const char *url, const char *new_host, CURLUPart part)
{
    CURLU *parsed = mem_check(curl_url());
    char *text = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        (!new_host || curl_url_set(parsed, CURLUPART_HOST, new_host, 0) == CURLUE_OK))
        curl_url_get(parsed, part, &text, part == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    char *copy = mem_strdup(text);
    curl_free(text);
    curl_url_cleanup(parsed);
    return copy;
}

char *web_url_host(const char *url)
{
    return get_part(url, NULL, CURLUPART_HOST);
}

char *web_url_port(const char *url)
{
    return get_part(url, NULL, CURLUPART_PORT);
}

char *web_url_with_host(const char *url, const char *host)
{
    return get_part(url, host, CURLUPART_URL);
}

bool web_url_check(const char *url, struct error *error)
{
    char *host = web_url_host(url);
    bool valid = host && (text_starts_with(url, "http://") || text_starts_with(url, "https://")) &&
                 text_is_one_line(url) && !strchr(url, ' ') && strlen(url) <= URL_LIMIT;
    free(host);
    return valid || error_set(error, ERROR_INVALID, "that is no URL; write it like https://HOST");
}

bool web_url_check_base(char *url, struct error *error)
{
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    return web_url_check(url, error) &&
           ((!strpbrk(url, "?#") && !git_url_has_user(url)) ||
            error_set(error, ERROR_INVALID, "the URL holds a user, ? or #; leave that out"));
}

bool web_url_is_loopback(const char *url)
{
    char *host = web_url_host(url);
    struct in_addr address;
    bool is_loopback =
        host && (text_equal(text_lower(host), "localhost") || text_equal(host, "[::1]") ||
                 (text_starts_with(host, "127.") && inet_pton(AF_INET, host, &address) == 1));
    free(host);
    return is_loopback;
}
