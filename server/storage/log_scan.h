/*
 * Counts and searches the lines of a log, reading a limited amount in each call. A call starts at
 * *offset and advances it, and returns false if the log cannot be read. These functions block, and
 * are safe on any thread.
 */
#pragma once

#include "common/util/json.h"
#include "common/util/units.h"
#include "server/storage/log_files.h"

#define LOG_SCAN_BLOCK (64 * KIB)
#define LOG_SCAN_BYTES_PER_CALL (32 * MIB)
#define LOG_SCAN_TEXT_LIMIT 256

/* Appends the count of newlines in each whole block. *offset is a multiple of LOG_SCAN_BLOCK. */
bool log_scan_lines(struct log_reader *log, int64_t *offset, json_t *counts);

struct log_search {
    const char *const *texts; /* a line matches if it has any of these; ends with NULL */
    bool as_words;            /* match whole words only, and match case */
    size_t limit;
};

/* Appends the offset of the first match on each line. Colour codes in the log are ignored. */
bool log_scan_search(struct log_reader *log, const struct log_search *search, int64_t *offset,
                     json_t *matches);
