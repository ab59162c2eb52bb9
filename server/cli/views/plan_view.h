/* The answer to a dry run, as people read it. */
#pragma once

#include "common/util/json.h"

/* Prints a row a job, with the devices that could take it, and then why any would wait. */
void plan_view_print(const json_t *plan);
