/*
 * One of this host's devices, as the agent knows it. It does not change once its inventory is
 * complete. It is reference counted, because attempts and monitors can outlive that inventory.
 */
#pragma once

#include "agent/devices/driver_view.h"

struct local_device {
    int references;
    char *key;              /* its stable name, which is unique on the host; see merge.h */
    struct strings aliases; /* other keys that it may have before or after a driver upgrade */
    int64_t slots;          /* how many attempts it runs at a time */
    struct attributes attrs;
    struct vec views; /* one struct driver_view for each API that reaches it */
};

/* Returns an empty device with one reference. */
struct local_device *local_device_new(void);
struct local_device *local_device_ref(struct local_device *device);
/* Does nothing if device is NULL. */
void local_device_unref(struct local_device *device);
/* Drops a reference to each device in the list, and empties the list. */
void local_devices_free(struct vec *devices);

/* Either may be NULL, which equals only NULL. */
bool local_device_equal(const struct local_device *a, const struct local_device *b);
/* Returns NULL if that API does not reach the device. */
const struct driver_view *local_device_view(const struct local_device *device, const char *api);
/* Returns the first view that names a sensor, or NULL. */
const struct driver_view *local_device_sensor_view(const struct local_device *device);

/*
 * These help to build a mask from a job's devices, of which there is at least one. They use the
 * devices' views for the given API, and return NULL if the first device has no such value. The
 * caller frees the joined text.
 */
char *local_devices_join_identities(const struct vec *devices, const char *api,
                                    const char *separator);
char *local_devices_join_uuids(const struct vec *devices, const char *api, const char *separator);
/* Also returns NULL for a CPU or a simulator. */
const char *local_devices_hardware_vendor(const struct vec *devices, const char *api);
