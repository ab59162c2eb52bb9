/*
 * Within server/scheduler: resolves each git revision of a run to one commit.
 *
 * The server does not contact the repository, which only the agents may be able to reach. The first
 * agent that checks a revision out reports the commit, and the run records it. Later assignments
 * name that commit. An attempt that started before then and got another commit is queued again, so
 * every accepted result is for the recorded commit.
 */
#pragma once

#include "server/scheduler/scheduler.h"

/* The repository that the suite's jobs fetch; NULL if they get the run's bundle, or no source. */
const struct git_source *git_commits_source(const struct run_spec *spec,
                                            const struct suite_spec *suite);
/* recorded is a run's git_commits. Returns NULL if source is NULL or not resolved yet. */
const char *git_commits_find(const json_t *recorded, const struct git_source *source);
/* What the job is to check out: the recorded commit, else the revision as given; or NULL. */
const char *git_commits_revision(const struct job *job);

/* Gives a run that is restored or retried the commits recorded before. recorded may be NULL. */
void git_commits_restore(struct run *run, const json_t *recorded);
/* Takes an agent's report of the commit that an attempt checked out. An invalid id is ignored. */
void git_commits_report(struct scheduler *scheduler, struct attempt *attempt, const char *commit,
                        struct instant now);
