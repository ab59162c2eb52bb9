/* What a job or a run came to. */
#pragma once

#include "common/util/error.h"

/* In rising precedence: a run takes the highest that a job of it has. */
enum verdict {
    VERDICT_NONE, /* not done */
    VERDICT_PASSED,
    VERDICT_BLOCKED,
    VERDICT_EXPIRED,
    VERDICT_INFRA,
    VERDICT_EMPTY,
    VERDICT_TIMEOUT,
    VERDICT_FAILED,
    VERDICT_CRASHED,
    VERDICT_CANCELLED,
};

/* NULL for VERDICT_NONE. */
const char *verdict_name(enum verdict verdict);
/* VERDICT_NONE for NULL and for a name that this release does not know. */
enum verdict verdict_from_name(const char *name);
enum exit_status verdict_exit_status(enum verdict verdict);
