/* Cells of a CSV file, as RFC 4180 has them. */
#pragma once

#include "common/util/buffer.h"

/* Adds text as one cell that no spreadsheet takes for a formula. NULL is an empty cell. */
void csv_add_text(struct buffer *out, const char *text);
