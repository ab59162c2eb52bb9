/* Prints the plan that a dry run returns. */
#pragma once

#include "common/util/json.h"

/* Prints each job with the devices that could run it, and then why any job would have to wait. */
void plan_view_print(const json_t *plan);
