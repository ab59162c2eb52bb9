/* Findings as people read them. */
#pragma once

#include "common/util/json.h"
#include "common/util/table.h"

enum findings_detail {
    FINDINGS_BRIEF, /* the first few, with what went wrong and where */
    FINDINGS_FULL, /* with equal explanations, jobs and what to try */
};

/*
 * Adds lines for an array of findings, and nothing for an empty one. Besides the fields of
 * common/triage/findings.h and server/analysis/only_on.h it shows those that `explain` adds.
 */
void findings_view(const json_t *findings, enum findings_detail length, struct buffer *out,
                   bool colour);
