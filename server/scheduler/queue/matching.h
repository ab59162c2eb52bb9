/* Within server/scheduler: which waiting job starts next, and where. It reads the index in
 * queue_index.h. */
#pragma once

#include "server/scheduler/scheduler.h"

/* Finds the next job to start and its device, or returns false. */
bool matching_next(struct scheduler *scheduler, struct job **job, struct device **device);
/*
 * Where projects hold equally many devices, as they do when they share a single card, they take
 * turns by their weights: each start moves its project back, and being idle earns only one turn.
 */
void matching_charge(struct scheduler *scheduler, struct project *project);
