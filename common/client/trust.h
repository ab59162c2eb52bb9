/* The settings with which a client authenticates the server before it sends a token. */
#pragma once

#include <curl/curl.h>

#include "common/client/web_url.h"
#include "common/config/field.h"

/* A zeroed struct trusts the system's certificate authorities, and allows HTTP only on loopback. */
struct trust {
    char *ca;          /* a PEM file that replaces the system's certificate authorities */
    char *fingerprint; /* pins the server's public key, with or without a ca */
    bool allow_http;
};

/* The rows of a field table whose struct has a `struct trust` at offset `at`. */
/* clang-format off */
#define TRUST_FIELDS(at) \
    {"ca", FIELD_PATH, (at) + offsetof(struct trust, ca), .argument = "FILE", \
     .help = "the authority that signed the server's certificate"}, \
    {"fingerprint", FIELD_TEXT, (at) + offsetof(struct trust, fingerprint), .argument = "PIN", \
     .help = "the server's key, as it prints it: sha256//..."}, \
    {"allow_http", FIELD_FLAG, (at) + offsetof(struct trust, allow_http), \
     .help = "send tokens unencrypted, even beyond this machine"}
/* clang-format on */

/* Fills in unset members from CI_FARM_CA, CI_FARM_FINGERPRINT and CI_FARM_ALLOW_HTTP. */
void trust_add_environment(struct trust *trust);
/* Fills in unset members with copies from another struct. */
void trust_add(struct trust *trust, const struct trust *other);
void trust_free(struct trust *trust);

/* Checks that these settings allow a token to be sent to the URL. It makes no connection. */
bool trust_check(const struct trust *trust, const char *url, struct error *error);
/* Applies the settings to a transfer. Returns false if this libcurl does not support them. */
bool trust_apply(const struct trust *trust, CURL *transfer);
/* If the transfer failed because the server was not trusted, sets the error and returns true. */
bool trust_explain(const char *url, CURLcode result, const char *cause, struct error *error);
