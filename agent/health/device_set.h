/* An attempt's devices, which go in and out of their wards together. */
#pragma once

#include "agent/health/device_monitors.h"
#include "common/protocol/assignment.h"

struct party;

/* Takes the assignment's devices as the inventory has them now. */
struct party *party_open(struct wards *wards, const json_t *inventory,
                         const struct assignment *assignment);
/* Leaves any ward that it is in. No callback comes after this, and any of them may call it. */
void party_close(struct party *party);

/* alarm is called, perhaps many times, if a device is fenced while the attempt runs. */
void party_set_alarm(struct party *party, loop_callback *alarm, void *context);

/* The inventory's entries, the one that takes the results first; without any that it lacked. */
const json_t *party_devices(const struct party *party);
/* Whether any is a compute device. */
bool party_needs_wards(const struct party *party);

/* Calls done once, perhaps at once. It refuses if the inventory now says otherwise of a device. */
void party_admit(struct party *party, const json_t *inventory, ward_admitted *done, void *context);
void party_readmit(struct party *party);
/* Adds to outcome->device, and calls done once, perhaps at once. */
void party_discharge(struct party *party, struct outcome *outcome, loop_callback *done,
                     void *context);
