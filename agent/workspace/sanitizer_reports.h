/* Finds a sanitizer's error in the output that report files captured from their tests. */
#pragma once

#include "agent/os/env.h"
#include "common/util/json.h"

/* Sets SUMMARY_SANITIZER_REPORT in summary to the first such report, with secrets masked. */
void sanitizer_reports_find(const struct strings *paths, const struct env *secrets,
                            json_t *summary);
