/*
 * A view is what one driver says of one device:
 *
 *   api, driver  "opencl", and the library that answered
 *   identity     what that driver's mask, or the OpenCL layer, knows the device by
 *   attrs        see common/protocol/device.h
 *   sensor       optional; see agent/devices/backends/sensor.h
 *   part         optional: which partition of its card it is, where they share a UUID and address
 *   product      optional: a name for the model that no upgrade changes
 *   same_as      optional; see view_pair()
 */
#pragma once

#include "common/util/json.h"

const char *view_attribute(const json_t *view, const char *name);
bool view_has_api(const json_t *view, const char *api);
/* A processor or a simulator. */
bool view_is_software(const json_t *view);
/* Whether one driver gave both. */
bool view_is_sibling(const json_t *view, const json_t *other);

/* Records that a view is of the same device as an earlier one, where no mark would show it. */
void view_pair(json_t *view, const json_t *earlier);
bool view_is_paired(const json_t *view, const json_t *earlier);
