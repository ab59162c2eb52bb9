/*
 * Refuses a data folder whose parts are of different times, as after a restore over the old one.
 * Ids are given out again then, and a log that was left over would pass for that of a new job.
 */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

/* Before the database is opened or made, and while a backup has its mark. */
bool restore_check_database(const char *data, struct error *error);
bool restore_check_logs(const char *logs, int64_t last_attempt_id, struct error *error);
