/* Measures how fast a device copies memory and launches kernels. Speed never fails a self-test. */
#pragma once

#include "agent/selftest/session.h"
#include "common/util/json.h"

/* The speeds and the time are medians. */
struct measurements {
    int64_t copy_bytes;
    int64_t to_device_bytes_per_second;
    int64_t from_device_bytes_per_second;
    int64_t launch_nanoseconds;
};

bool measurements_take(const struct session *session, struct measurements *measurements,
                       struct error *error);
/* Returns a one-line summary. The caller frees it. */
char *measurements_describe(const struct measurements *measurements) NEVER_NULL;

json_t *measurements_to_json(const struct measurements *measurements);
struct measurements measurements_from_json(const json_t *json);
