/*
 * Reads JUnit XML, as written by pytest, GoogleTest, CTest, Surefire and their kin. It streams.
 *
 * Each case gets the name "suite::class::name", without parts that are empty or that the next part
 * repeats. A damaged report keeps what came before the damage; a case that was still open there and
 * had no verdict is crashed. The names of elements and attributes may be in any letter case.
 */
#pragma once

#include "common/report/report.h"

/* The name of a failure that belongs to a suite and to none of its tests. */
#define SUITE_FAILURE_NAME "(suite)"

/* Fills an empty report. */
struct junit *junit_open(struct report *report) NEVER_NULL;
/* Takes the next UTF-8. False once more would be of no use. */
bool junit_add(struct junit *junit, const char *bytes, size_t length);
/* Whether the text so far leaves an element open. */
bool junit_is_inside(const struct junit *junit);
/* Frees the reader. Fails only to refuse the report. */
bool junit_close(struct junit *junit, struct error *error);

/* A time attribute in microseconds, or -1: "1.5", "1,5", "1,234.5", "1E-07", "250ms". */
int64_t junit_parse_time(const char *text);
