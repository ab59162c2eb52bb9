/* How a client tells its server from an impostor, before it sends a token. */
#pragma once

#include <curl/curl.h>

#include "common/config/field.h"

/* Zeroed, it takes the system's authorities, and plain HTTP on loopback alone. */
struct trust {
    char *ca;          /* a PEM file, in place of the system's authorities */
    char *fingerprint; /* of the server's key; enough by itself, or else on top of ca */
    bool allow_http;
};

/* The rows of a table of fields whose struct has a trust at that offset. */
/* clang-format off */
#define TRUST_FIELDS(at) \
    {"ca", FIELD_PATH, (at) + offsetof(struct trust, ca), .argument = "FILE", \
     .help = "the authority that signed the server's certificate"}, \
    {"fingerprint", FIELD_TEXT, (at) + offsetof(struct trust, fingerprint), .argument = "PIN", \
     .help = "the server's key, as it prints it: sha256//..."}, \
    {"allow_http", FIELD_FLAG, (at) + offsetof(struct trust, allow_http), \
     .help = "send tokens unencrypted, even beyond this machine"}
/* clang-format on */

/* Fills in what trust lacks: from CI_FARM_CA, CI_FARM_FINGERPRINT and CI_FARM_ALLOW_HTTP; */
void trust_add_environment(struct trust *trust);
/* or from another. */
void trust_add(struct trust *trust, const struct trust *other);
void trust_free(struct trust *trust);

/* Whether a token may be sent to the URL under these settings. It connects to nothing. */
bool trust_check(const struct trust *trust, const char *url, struct error *error);
/* False if this libcurl cannot do as the settings say. */
bool trust_apply(const struct trust *trust, CURL *transfer);
/* If the transfer failed because the server was not trusted, sets the error and returns true. */
bool trust_explain(const char *url, CURLcode result, const char *cause, struct error *error);

bool url_is_loopback(const char *url);
