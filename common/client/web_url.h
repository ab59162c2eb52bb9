/*
 * Checks and takes apart HTTP and HTTPS URLs: a server's, a forge's API and a webhook's. It uses
 * libcurl's parser, so it agrees with libcurl about which host a URL names.
 *
 * The caller frees every `char *` result.
 */
#pragma once

#include "common/util/error.h"

#define URL_LIMIT 2000

/* The error does not quote the URL, because a chat service's webhook URL is a secret. */
bool web_url_check(const char *url, struct error *error);
/* Checks a URL that paths will be appended to, and removes its trailing slashes in place. */
bool web_url_check_base(char *url, struct error *error);

/* These return NULL if the URL is not valid. The port defaults to the scheme's. */
char *web_url_host(const char *url);
char *web_url_port(const char *url);
char *web_url_with_host(const char *url, const char *host);

bool web_url_is_loopback(const char *url);
