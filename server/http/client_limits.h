/*
 * Limits the resources that requests use at the same time. Each client (in practice, each token)
 * has its own limit below the server's total, so one busy client cannot lock out the others.
 */
#pragma once

#include "common/util/map.h"
#include "common/util/units.h"

/* The Retry-After of a request that is refused because the server is busy. */
#define RETRY_AFTER_OVERLOAD (5 * SECOND)

enum resource {
    RESOURCE_MEMORY,      /* bytes of request bodies, and of replies that have not been read */
    RESOURCE_ACTIVE_GETS, /* GETs that are in progress, except long polls */
    RESOURCE_LONG_POLLS,
    RESOURCE_COUNT,
};

/* To initialize it, zero it and set long_polls. */
struct client_limits {
    int64_t long_polls; /* the per-client limit for RESOURCE_LONG_POLLS */
    int64_t totals[RESOURCE_COUNT];
    struct map clients;
};

/* The resources that one request uses. It starts zeroed. */
struct request_usage {
    struct client_usage *client;
    int64_t amounts[RESOURCE_COUNT];
};

struct refusal {
    unsigned status; /* 0 if the request was not refused */
    const char *message;
};

/* Sets how much of the resource the request uses, or refuses. A decrease is never refused. */
struct refusal client_limits_set_usage(struct client_limits *limits, struct request_usage *usage,
                                       const char *client_name, enum resource resource,
                                       int64_t amount);
/* Releases everything that the request uses. */
void client_limits_release(struct client_limits *limits, struct request_usage *usage);
void client_limits_free(struct client_limits *limits);
