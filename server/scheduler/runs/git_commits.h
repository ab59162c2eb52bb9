/*
 * Resolves each git revision of a run to one commit.
 *
 * The server does not contact the repository, which only the agents may be able to reach. The first
 * agent that checks a revision out reports the commit, and the run records it. Later assignments
 * name that commit. An attempt that started before then and got another commit is queued again, so
 * every accepted result is for the recorded commit.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/* The repository that the suite's jobs fetch; NULL if they get the run's bundle, or no source. */
const struct git_source *git_commits_source(const struct run_spec *spec,
                                            const struct suite_spec *suite);
/* Returns the source's commit, or NULL if source is NULL or is not resolved yet. */
const char *git_commits_find(const struct git_commits *recorded, const struct git_source *source);
/* What the job checks out: the recorded commit, or else the revision as given. May be NULL. */
const char *git_commits_revision(const struct job *job);

/* Copies earlier commits to a run that is being restored or retried. */
void git_commits_restore(struct run *run, const struct git_commits *recorded);
/*
 * Records the commit that an agent checked out for the job, unless its id is invalid. If the run
 * already tests another commit, returns a sentence that says so, which the caller frees.
 */
char *git_commits_record(struct scheduler *scheduler, const struct job *job, const char *commit);
void git_commits_free(struct git_commits *commits);
