/*
 * Takes stock of this host without loading a driver: one probe process for each, side by side and
 * under a deadline, then a check that a job would see its own device alone.
 */
#pragma once

#include <uv.h>

#include "agent/job/environment.h"

/* In the message of each problem that makes a host serial. */
#define INVENTORY_LEAK "a job cannot be confined to one device"

struct inventory_request {
    uv_loop_t *loop;
    const struct helper_programs *helpers;
    const json_t *labels;
    int64_t host_slots;
    /* Gets {"devices": [...], "problems": [...], "serial": bool}, to release. See merge.h. */
    void (*done)(json_t *inventory, void *context);
    void *context;
};

/* Calls done once, later. What the request points to must last until then. */
void inventory_take(const struct inventory_request *request);

/* The device with that key, or NULL. */
const json_t *inventory_find(const json_t *inventory, const char *key);
