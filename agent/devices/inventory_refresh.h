/*
 * Keeps the inventory fresh. It is taken now and then, soon after anything has gone wrong, and at
 * once when the drivers on disk change, so that an attempt is recorded with the driver it ran on.
 */
#pragma once

#include "agent/devices/inventory.h"
#include "common/util/digest.h"

/* Start with the first block. request.done borrows the inventory, each time that one is taken. */
struct inventory_refresh {
    struct inventory_request request;
    int64_t interval;

    json_t *inventory; /* NULL before the first */
    int64_t count;     /* of those taken */
    bool taking;
    bool wanted_again;
    bool stopped;
    struct digest stamp;      /* of the drivers that the inventory is of */
    struct digest next_stamp; /* of those that are being probed */
    size_t most_devices;
    int troubles;       /* inventories in a row with a problem or a lost device */
    int false_alarms;   /* changes of the stamp in a row that changed no inventory */
    int64_t calm_until; /* the stamp alone causes no inventory before this */
    int64_t due;
    struct timer *timer;
};

void inventory_refresh_start(struct inventory_refresh *stock);
/* Takes the inventory now, or again after the one that is under way. */
void inventory_refresh_now(struct inventory_refresh *stock);
/*
 * Asks for an inventory of the drivers as they are now, unless the present one is that. Returns the
 * count at which it is in, however the drivers go on changing.
 */
int64_t inventory_refresh_if_stale(struct inventory_refresh *stock);
/* Call when it is not taking. */
void inventory_refresh_close(struct inventory_refresh *stock);
