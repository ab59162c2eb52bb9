/*
 * Makes devices of what the drivers report; see driver_view.h. One card may be seen through
 * several.
 *
 *   {"key": TEXT, "aliases": [TEXT], "slots": 1, "attrs": {..., "api": [...]},
 *    "views": {API: view}, "sensor": {"name", "identity"}}
 *
 * A key stays the same when devices are listed in another order. It is the device's surest mark, so
 * it changes when a driver gains or loses that mark; the aliases, if any, are its other marks. No
 * two devices of one inventory share a key or an alias.
 *
 * An alias is a hint: a card that replaces another in its slot has the same ones. So a known device
 * whose key or aliases meet these is this device only if device_could_be() agrees.
 */
#pragma once

#include "common/util/json.h"

/*
 * Views are one device if they are paired, if their UUIDs agree or, lacking those, if their PCI
 * addresses and models do; but never if one driver gives that UUID or address to two devices. Where
 * views disagree on an attribute the earlier wins.
 */
json_t *merge_views(const json_t *views);
