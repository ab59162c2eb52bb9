/* Parses and formats sizes and durations for people. */
#pragma once

#include <stdint.h>

#include "common/util/error.h"

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)

/* Durations are milliseconds throughout. */
#define SECOND ((int64_t)1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* "512", "16G" and "1.5 GiB" are binary; "16GB" is decimal. */
bool units_parse_size(const char *text, int64_t *bytes, struct error *error);
/* "90s", "1h30m", "1.5 h", "250ms"; a bare number is seconds. */
bool units_parse_duration(const char *text, int64_t *milliseconds, struct error *error);

/* This is returned by value, so that `units_size(n).text` can be used as an argument. */
struct units_text {
    char text[48];
};

struct units_text units_size(int64_t bytes);
struct units_text units_duration(int64_t milliseconds);
/* Formats a wall-clock time to the second, in the local time zone. */
struct units_text units_time(int64_t milliseconds);
