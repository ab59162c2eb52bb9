/*
 * Expansion turns a run's suites into jobs, based on the devices that exist now. It only makes
 * drafts, which are jobs without an id. A dry run, a submission and a late expansion all use it, so
 * they cannot disagree.
 *
 * A suite that no other suite needs gets one job for each group and shard. A suite that is needed
 * gets jobs only on the platforms of its dependants' jobs. A suite that no device matches gets a
 * placeholder: one job with no group, which late_expansion.h replaces when a device appears.
 */
#pragma once

#include "server/scheduler/state/entities.h"

#define JOBS_PER_RUN_LIMIT 100000

/* Returns the devices that the suite expands over. */
struct selection *expansion_selection(struct scheduler *scheduler, const struct suite_spec *suite);
/* Whether the suite runs once and has no artifacts, as a linter does. It counts on any platform. */
bool expansion_serves_all_platforms(const struct suite_spec *suite);
/* Whether a dependant on that platform has to wait for this job of a needed suite. */
bool expansion_serves_platform(const struct job *job, const char *platform);

/* Rejects a misspelt `each`. */
bool expansion_check_each(struct scheduler *scheduler, const struct suite_spec *suite,
                          struct error *error);
/* Rejects a run of more than JOBS_PER_RUN_LIMIT jobs. */
bool expansion_check_size(size_t job_count, struct error *error);

/*
 * The following functions append to drafts. They take account of the jobs that are already in the
 * run or in drafts, and they stop when drafts exceeds JOBS_PER_RUN_LIMIT.
 */
void expansion_draft_run(struct scheduler *scheduler, struct run *run, struct vec *drafts);
/* Drafts the jobs that replace a placeholder. Returns false if still no device matches. */
bool expansion_draft_replacements(struct scheduler *scheduler, const struct job *placeholder,
                                  struct vec *drafts);
/* Drafts the suite's jobs for the groups in which it has none yet. */
void expansion_draft_new_groups(struct scheduler *scheduler, struct run *run,
                                const struct suite_spec *suite, struct vec *drafts);
/* Drafts a placeholder, and also returns it. */
struct job *expansion_draft_placeholder(struct scheduler *scheduler, struct run *run,
                                        const struct suite_spec *suite, struct vec *drafts);
/* Drafts the needed jobs that are missing. Sorts drafts so that a job follows those it needs. */
void expansion_draft_needs(struct scheduler *scheduler, struct run *run, struct vec *drafts);
