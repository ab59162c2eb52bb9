/*
 * Finds tests that ran in more than one shard of a group, as all do when a command ignores its
 * shard. Each such test counts once, with the worst result that it had.
 *
 * A run keeps 16 to 32 bytes for each test of a sharded group, until the run ends.
 */
#pragma once

#include "server/scheduler/state/entities.h"

/*
 * Records the final results of a job. Sets *repeated to what must be subtracted from the sum of the
 * shards' counts. Returns sentences for the job's reason, which the caller frees, or NULL.
 */
char *shard_overlap_add(const struct scheduler *scheduler, const struct job *job,
                        const struct results *results, struct counts *repeated);
/* Records one test of a job that ended before the server started. */
void shard_overlap_restore(const struct scheduler *scheduler, const struct job *job,
                           const struct test_result *test);
void shard_overlap_free(struct run *run);
