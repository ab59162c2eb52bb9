/*
 * Within server/http: what requests may hold at once. Each account has a share of each resource, so
 * that one client at its limit leaves room for the others.
 */
#pragma once

#include "common/util/map.h"
#include "common/util/units.h"

/* How long a client that is refused is told to wait. */
#define SHARES_RETRY (5 * SECOND)

enum resource {
    RESOURCE_MEMORY, /* bytes of bodies, and of answers that are not yet read */
    RESOURCE_READS,  /* GETs that await their answer, and are not parked */
    RESOURCE_WAITS,  /* parked requests */
    RESOURCE_COUNT,
};

/* Zeroed, but for waits, it is empty. */
struct shares {
    int64_t waits; /* an account's share */
    int64_t totals[RESOURCE_COUNT];
    struct map accounts;
};

/* What one request holds. A zeroed struct holds nothing. */
struct holding {
    struct account *account;
    int64_t amounts[RESOURCE_COUNT];
};

struct refusal {
    unsigned status; /* 0 for none */
    const char *message;
};

/* Sets how much of the resource is held, unless it refuses. Holding less is never refused. */
struct refusal shares_hold(struct shares *shares, struct holding *holding, const char *account_name,
                           enum resource resource, int64_t amount);
void shares_release(struct shares *shares, struct holding *holding);
void shares_free(struct shares *shares);
