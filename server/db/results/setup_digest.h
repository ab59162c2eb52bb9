/* Within server/db: identifies a suite's command and variables, which a baseline must share. */
#pragma once

#include "common/jobfile/run_spec.h"

/* The value is stored with each sample, so it must not change between releases. */
int64_t setup_digest(const struct run_spec *spec, const struct suite_spec *suite);
