/*
 * Within server/scheduler: which jobs a run makes of the fleet as it is. It only drafts them, so
 * that a dry run, a submission and a late expansion cannot disagree.
 *
 * A suite that nothing needs gets a job for each group and shard. One that is needed gets jobs for
 * the platforms of its dependants' jobs alone. A suite that no device matches gets one job with no
 * group, which stands for those to come.
 */
#pragma once

#include "server/scheduler/scheduler.h"

#define JOBS_PER_RUN_LIMIT 100000

/* The devices over which the suite expands. */
struct pool *expansion_pool(struct scheduler *scheduler, const struct suite_spec *suite);
/* A check that is made once and hands nothing on, such as a linter, holds for every platform. */
bool expansion_serves_all(const struct suite_spec *suite);

/* These two refuse a misspelt `each`. */
bool expansion_check_each(struct scheduler *scheduler, const struct suite_spec *suite, struct error *error);
bool expansion_check(struct scheduler *scheduler, const struct run_spec *spec, struct error *error);
/* Refuses a run of more than JOBS_PER_RUN_LIMIT jobs. */
bool expansion_check_size(size_t job_count, struct error *error);

/*
 * Each adds jobs that have no id yet to drafts, and takes those already in the run or in drafts
 * into account. They stop once drafts is past the limit.
 */
void expansion_draft_run(struct scheduler *scheduler, struct run *run, struct vec *drafts);
/* The jobs for which one with no group stands, as if it were not there. False if none matches. */
bool expansion_draft_instead(struct scheduler *scheduler, const struct job *stand_in, struct vec *drafts);
/* The suite's jobs for the groups in which it has none yet. */
void expansion_draft_new_groups(struct scheduler *scheduler, struct run *run, const struct suite_spec *suite,
                                struct vec *drafts);
/* One job with no group, which it also returns. */
struct job *expansion_draft_placeholder(struct scheduler *scheduler, struct run *run,
                                        const struct suite_spec *suite, struct vec *drafts);
/* Whatever the run's jobs need and lack. Leaves drafts with each job after those that it needs. */
void expansion_draft_needs(struct scheduler *scheduler, struct run *run, struct vec *drafts);

/* Whether a job of a needed suite is one that a job on that platform waits for. */
bool expansion_supplies(const struct job *job, const char *platform);
