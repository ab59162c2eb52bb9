/* The commands that need no server, and the look at this machine that they share. */
#pragma once

#include <uv.h>

#include "agent/os/helper_programs.h"
#include "common/util/json.h"

/* A scratch folder stands in for the data folder. */
struct local {
    uv_loop_t loop;
    char *scratch;
    struct helper_programs helpers;
    json_t *inventory;
    json_t *report; /* {"devices": [{"attrs"}], "problems"} */
};

/* Whatever the result, the caller calls local_close(). */
bool local_open(struct local *local, struct error *error);
/* Waits for it. */
void local_take_inventory(struct local *local);
void local_close(struct local *local);

/* Each returns an exit status, or -1 with an error. */
int local_inventory(bool json, struct error *error);
int local_selftest(bool json, struct error *error);
