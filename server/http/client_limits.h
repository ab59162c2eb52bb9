/*
 * Within server/http: what requests may hold at once. Each account has a share of each resource, so
 * that one client at its limit leaves room for the others.
 */
#pragma once

#include "common/util/map.h"
#include "common/util/units.h"

/* How long a client that is refused is told to wait. */
#define RETRY_AFTER_OVERLOAD (5 * SECOND)

enum resource {
    RESOURCE_MEMORY, /* bytes of bodies, and of answers that are not yet read */
    RESOURCE_READS,  /* GETs that await their answer, and are not parked */
    RESOURCE_WAITS,  /* parked requests */
    RESOURCE_COUNT,
};

/* Zeroed, but for waits, it is empty. */
struct client_limits {
    int64_t waits; /* an account's share */
    int64_t totals[RESOURCE_COUNT];
    struct map clients;
};

/* What one request holds. A zeroed struct holds nothing. */
struct request_usage {
    struct client_usage *client;
    int64_t amounts[RESOURCE_COUNT];
};

struct refusal {
    unsigned status; /* 0 for none */
    const char *message;
};

/* Sets how much of the resource is held, unless it refuses. Holding less is never refused. */
struct refusal client_limits_reserve(struct client_limits *limits, struct request_usage *usage,
                                     const char *client_name, enum resource resource,
                                     int64_t amount);
void client_limits_release(struct client_limits *limits, struct request_usage *usage);
void client_limits_free(struct client_limits *limits);
