/* The running server: opens its parts in order, serves until told to stop, and closes them. */
#pragma once

#include "server/db/retention.h"
#include "server/http/http.h"
#include "server/service/quota.h"

struct server_settings {
    char *data;
    char *listen;
    bool public_reads;
    int64_t lease;
    char *url;
    char *announce_url;
    char *slurm;
    char *tls_cert;
    char *tls_key;
    bool self_signed;
    bool allow_http;
    struct http_limits http;
    int64_t max_writes;
    struct quota_limits quota;
    int64_t min_free;
    int64_t max_space_wait;
    struct retention_settings retention;
    char *out; /* of a backup */
};

bool server_run(const struct server_settings *settings, struct error *error);
