/* The times that a line of a crontab names, in UTC. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"
#include "common/util/vec.h"

enum cron_part { CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_PARTS };

struct cron {
    uint64_t allowed[CRON_PARTS]; /* a bit for each value; Sunday is 0 */
    bool either_day;              /* both day and weekday are restricted, so one of them will do */
};

/* Five fields, or a word such as @daily. Refuses one that never comes, such as 30 February. */
bool cron_parse(struct cron *cron, const char *text, struct error *error);
/* Its first time after this one, on the wall clock; INT64_MAX for never. */
int64_t cron_next(const struct cron *cron, int64_t after);

/* Adds the words between blanks. */
void cron_split_words(struct strings *words, const char *text);
