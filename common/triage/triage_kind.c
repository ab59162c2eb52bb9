#include "common/triage/triage_kind.h"

#include <stddef.h>

const char *const TRIAGE_KIND_NAMES[] = {
    "other",
    "byte-order",
    "nan",
    "tolerance",
    "kernel-compile",
    "driver-mismatch",
    "out-of-memory",
    "device-fault",
    "missing-module",
    "crash",
    "no-device-skip",
    "timeout",
    "empty",
    NULL,
};
