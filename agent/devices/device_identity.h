/*
 * The identifiers by which the agent recognises a device: through another API, or after a reboot or
 * a driver upgrade. They become the device's key and aliases, which the server stores, so their
 * format must never change.
 */
#pragma once

#include "common/util/vec.h"

/* For a card, the most reliable identifier comes first. */
enum identifier_kind {
    ID_UUID,
    ID_PCI,      /* the PCI address and the model */
    ID_NAME,     /* the platform, the model without versions, and the index among equal names */
    ID_VERBATIM, /* the driver's own name for it; only if it has no UUID or address */
    ID_POSITION, /* the index among the platform's devices of its type; only for software devices */
    ID_KIND_COUNT,
};

struct device_identity {
    /* An identifier is NULL if the view lacks it, or if some driver gives it to two devices. */
    char *ids[ID_KIND_COUNT];
};

/* Returns an array with one entry for each struct driver_view in views. */
struct device_identity *device_identity_compute(const struct vec *views);
void device_identity_free(struct device_identity *identities, size_t count);
