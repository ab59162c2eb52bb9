#include "agent/sandbox/executor.h"

#include "common/util/text.h"

/* These are in order of preference. */
static const struct executor *const EXECUTORS[] = {
    &EXECUTOR_JOB_USER,
    &EXECUTOR_PLAIN,
};

const struct executor *executor_choose(const struct sandbox *sandbox)
{
    for (size_t i = 0; i < ARRAY_SIZE(EXECUTORS); i++) {
        if (EXECUTORS[i]->supports(sandbox))
            return EXECUTORS[i];
    }
    return NULL;
}

const struct executor *executor_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(EXECUTORS); i++) {
        if (text_equal(EXECUTORS[i]->name, name))
            return EXECUTORS[i];
    }
    return NULL;
}
