/*
 * Detects a data directory whose parts date from different times, as after a backup is copied over
 * the old directory. Attempt ids are reused after a restore, so a leftover log would be mistaken
 * for the log of a new job.
 */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

/* Call it before the database is opened or created, and before the backup marker is removed. */
bool restore_check_database(const char *data, struct error *error);
bool restore_check_logs(const char *logs, int64_t last_attempt_id, struct error *error);
