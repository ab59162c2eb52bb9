/* Parses crontab time specifications and finds their next occurrence, in UTC. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

enum cron_part { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_PARTS };

struct cron {
    uint64_t allowed[CRON_PARTS]; /* a bit for each value; Sunday is 0 */
    bool either_day;              /* day and weekday are both restricted, so either may match */
};

/* Parses five fields or a shorthand such as @daily. Refuses a date such as 30 February. */
bool cron_parse(struct cron *cron, const char *text, struct error *error);
/* Returns the first matching wall-clock time after `after`, or INT64_MAX if there is none. */
int64_t cron_next(const struct cron *cron, int64_t after);
