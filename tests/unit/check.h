/* Includes cmocka, and adds the assertions and temporary files that the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/util/buffer.h"
#include "common/util/json.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

void check_contains(const char *text, const char *part);
/* Asserts that the strings are equal, and frees actual. */
void check_and_free(char *actual, const char *expected);
/* Asserts that actual equals expected, which is compact JSON written with ' in place of ". */
void check_json(const json_t *actual, const char *expected);
/* Parses JSON that is written with ' in place of ". The caller owns the reference. */
json_t *quoted_json(const char *text);

/* Use these as setup and teardown, to run a test in its own empty directory. */
int scratch_enter(void **state);
int scratch_leave(void **state);
/* Writes a file, and creates its parent directories. */
void scratch_write(const char *path, const char *text);
/* Returns a file's contents, which the caller frees. */
char *scratch_read(const char *path);
/* Returns a descriptor of an unlinked file that contains the bytes, positioned at its start. */
int scratch_file(const void *bytes, size_t length);
