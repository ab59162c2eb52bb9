/* Formats the response of GET /runs/ID/explain for people to read. */
#pragma once

#include "server/cli/views/findings_view.h"

/*
 * Appends paragraphs, each preceded by a blank line. Appends nothing if there is nothing to report.
 */
void explain_view(const json_t *explanation, enum findings_detail detail, struct buffer *out,
                  bool colour);
