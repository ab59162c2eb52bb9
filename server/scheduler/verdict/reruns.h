/* Within server/scheduler: what a rerun needs of the attempt before it, and what the two come to.
 */
#pragma once

#include <jansson.h>

#include "server/scheduler/state/entities.h"

/* Replaces *kept, which may be NULL. Copies the results, which must be the whole job's so far. */
void reruns_keep(struct rerun_state **kept, const struct attempt *attempt,
                 const struct results *results);
/* Sets *earlier to NULL, which it may be already. */
void reruns_forget(struct rerun_state **earlier);

/* The names of the tests to run again, for the caller to release. */
json_t *reruns_failed_tests(const struct rerun_state *earlier, const json_t *attrs);

/* Of the tests that never had their turn before, how many a rerun with these results still owes. */
int64_t reruns_still_unrun(const struct rerun_state *earlier, const struct results *results);

/*
 * Makes a rerun's results the whole job's: a test with both outcomes is flaky, and one that did not
 * run again keeps its result. complete says that the rerun came to its end.
 */
void reruns_merge(const struct rerun_state *earlier, struct results *results, bool complete);
