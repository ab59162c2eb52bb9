/*
 * A made-up lab: its devices, its projects, and what every test did in every run.
 *
 * A run is known by its age, the number of runs that came after it, and all else follows from that.
 * So a long history and a short one end alike, and can be asked the same questions.
 */
#pragma once

#include "common/protocol/result.h"

#define CHRONICLE_KINDS 12
#define CHRONICLE_CARDS 4 /* in each host */

/* The inventory of a host with that kind of card, whose driver is upgraded every few months. */
json_t *chronicle_inventory(int kind, int64_t days_ago);
/* The same attributes name the same kind. */
int chronicle_kind_of(const json_t *attrs);

json_t *chronicle_job_file(int64_t age);
/* Of all the run's jobs. */
int64_t chronicle_result_count(int64_t age);
/* Adds the results of one of the run's jobs. */
void chronicle_results(int64_t age, const char *suite, int64_t shard, int kind,
                       struct results *results);
