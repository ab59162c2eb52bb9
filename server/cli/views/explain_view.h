/* What the route /runs/ID/explain answers, as people read it. */
#pragma once

#include "server/cli/views/findings_view.h"

/* Adds paragraphs, each after a blank line; nothing if there is nothing to say. */
void explain_view(const json_t *explanation, enum findings_detail length, struct buffer *out,
                  bool colour);
