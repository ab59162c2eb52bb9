/* Prints devices as tables. */
#pragma once

#include "common/util/json.h"

/* Prints a response's "devices", why any are out of service, and its driver "problems". */
void device_view_print_list(const json_t *response);
/* Prints one device with its attributes, sensor readings and history. */
void device_view_print(const json_t *device);
