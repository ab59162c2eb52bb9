/* Makes a verdict of what an agent saw. No doubt is ever resolved in favour of green. */
#pragma once

#include "server/scheduler/state/entities.h"

struct trial {
    const struct suite_spec *suite;
    const json_t *attrs; /* of the device */
    const struct outcome *outcome;
    const struct rerun_state *earlier; /* of a rerun; else NULL */
};

struct judgement {
    enum verdict verdict;
    char *reason; /* sentences, for the caller to free */
    struct mark_counts remarks;
    enum test_presence presence;
    bool complete;    /* every test of the job has had its turn */
    int64_t unrun;    /* if not, at least so many have not */
    bool rerun_helps; /* it is red for tests that could be run again, and for nothing that lasts */
};

/*
 * Leaves in results those of the whole job, marked. After a lab fault that is none. A job without
 * results of its own gets one, named after its suite; one that is red for a cause that no test
 * shows keeps results->whole.
 */
struct judgement judge(const struct trial *trial, struct results *results);
