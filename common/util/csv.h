/* Writes the cells of a CSV file (RFC 4180). */
#pragma once

#include "common/util/buffer.h"

/*
 * Appends text as one cell, escaped so that no spreadsheet reads it as a formula. NULL gives an
 * empty cell.
 */
void csv_add_text(struct buffer *out, const char *text);
