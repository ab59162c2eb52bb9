/*
 * Merges the drivers' views into devices, and gives each device a key and aliases.
 *
 * The key is the device's most reliable identifier (see device_identity.h). It does not depend on
 * the order in which devices are listed, but it changes if a driver starts or stops reporting that
 * identifier. The aliases are the other identifiers, and let the server recognise the device after
 * such a change. No two devices of an inventory share a key or an alias.
 *
 * An alias is only a hint, because a card that replaces another in the same slot has the same
 * aliases. The server therefore also checks attributes_may_be_same_device().
 */
#pragma once

#include "agent/devices/local_device.h"

/*
 * Returns a list of struct local_device. It takes ownership of the views and empties their list.
 *
 * Two views are the same device if one is marked same_as the other, or if their UUIDs match. If
 * either has no UUID, their PCI addresses and models must match instead. A UUID or address that one
 * driver gives to two devices is ignored. If views disagree on an attribute, the earlier view wins.
 */
struct vec merge_views(struct vec *views);
