/*
 * Describes a synthetic lab: its devices, its projects, and every test result of every run.
 *
 * A run is identified by its age, which is the number of later runs, and everything else is derived
 * from that. A long history and a short one therefore end with the same runs, and can be given the
 * same queries.
 */
#pragma once

#include "common/protocol/result.h"

#define SYNTHETIC_KINDS 12
#define SYNTHETIC_CARDS 4 /* in each host */

/* Returns the inventory of a host with that kind of card. Its driver changes every few months. */
json_t *synthetic_lab_inventory(int kind, int64_t days_ago);
/* Returns the kind of card that has these attributes. */
int synthetic_lab_kind_of(const json_t *attrs);

json_t *synthetic_lab_job_file(int64_t age);
/* Returns the number of test results in all of the run's jobs. */
int64_t synthetic_lab_result_count(int64_t age);
/* Adds the results of one of the run's jobs. */
void synthetic_lab_results(int64_t age, const char *suite, int64_t shard, int kind,
                           struct results *results);
