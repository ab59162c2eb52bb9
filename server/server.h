/* Starts the parts of the server in order, serves until a signal arrives, and stops them. */
#pragma once

#include "server/db/maintenance/retention.h"
#include "server/http/http.h"
#include "server/service/quota.h"

/* The command-line and configuration file options. main.c describes each. */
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
    char *out; /* the destination of a backup */
};

/* Returns after SIGTERM or SIGINT. Returns false if the server could not start. */
bool server_run(const struct server_settings *settings, struct error *error);
