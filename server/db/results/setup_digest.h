/* Hashes a suite's command and variables, which a baseline must share. Internal to server/db. */
#pragma once

#include "common/jobfile/run_spec.h"

/* The value is stored with each job result, so it must not change between releases. */
int64_t setup_digest(const struct run_spec *spec, const struct suite_spec *suite);
