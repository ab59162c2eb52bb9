/* Formats findings, which are the causes of failures, for people to read. */
#pragma once

#include "common/util/json.h"
#include "common/util/table.h"

enum findings_detail {
    FINDINGS_BRIEF, /* the first few findings: what went wrong, and where */
    FINDINGS_FULL,  /* also alternative explanations, jobs and the next step */
};

/*
 * Appends lines for an array of findings. It shows the fields that common/triage/findings.h
 * describes, and those that the server's analysis adds. An empty array appends nothing.
 */
void findings_view(const json_t *findings, enum findings_detail detail, struct buffer *out,
                   bool colour);
