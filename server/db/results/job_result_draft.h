/*
 * Stores the summary of a finished job's last attempt, and records the flakes that it reveals. The
 * loop thread prepares a draft, and the writer thread completes and inserts it. Internal to
 * server/db.
 */
#pragma once

#include "server/db/results/job_results.h"

struct job;
struct attempt;
struct job_result_draft;

/* Copies what is needed from a finished job. Call it on the loop thread. */
struct job_result_draft *job_result_draft_open(const struct job *job,
                                               const struct attempt *attempt);
/* Adds a test to the digests and the counts of unnamed tests in sums, which starts zeroed. */
void job_result_draft_add_test(struct job_result *sums, const struct test_result *test,
                               int64_t test_id);
/* Inserts the row and any flakes. It runs on the writer thread, and is safe to repeat. */
void job_result_draft_save(struct db *db, struct job_result_draft *draft,
                           const struct job_result *sums);
/* Accepts NULL. */
void job_result_draft_free(struct job_result_draft *draft);
