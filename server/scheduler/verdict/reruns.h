/* Keeps a job's results while its failed tests run again, and merges the rerun's results in. */
#pragma once

#include "server/scheduler/state/entities.h"

/* Replaces *kept, which may be NULL. Copies the results, which must be the whole job's so far. */
void reruns_save(struct rerun_state **kept, const struct attempt *attempt,
                 const struct results *results);
/* Frees *earlier, which may be NULL, and sets it to NULL. */
void reruns_free(struct rerun_state **earlier);

/* Appends the names of the tests to run again, as the runner on that device spells them. */
void reruns_list_failed_tests(const struct rerun_state *earlier, const struct attributes *attrs,
                              struct strings *names);
/* How many of the tests that had not run before have still not run, given the rerun's results. */
int64_t reruns_still_unrun(const struct rerun_state *earlier, const struct results *results);

/*
 * Turns a rerun's results into the whole job's. A test that both failed and passed is flaky, and a
 * test that did not run again keeps its result. complete says that the rerun ran to its end.
 */
void reruns_merge(const struct rerun_state *earlier, struct results *results, bool complete);
