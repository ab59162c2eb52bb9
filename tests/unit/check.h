/* cmocka, and what the unit tests add to it. */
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
/* Compares, and frees actual. */
void check_and_free(char *actual, const char *expected);
/* Compares with compact JSON that has ' for ". */
void check_json(const json_t *actual, const char *expected);
/* Parses JSON that has ' for ". The caller releases the result. */
json_t *quoted_json(const char *text);

/* As setup and teardown: the test runs in an empty folder of its own. */
int scratch_enter(void **state);
int scratch_leave(void **state);
/* Creates the folders that the file needs. */
void scratch_write(const char *path, const char *text);
/* For the caller to free. */
char *scratch_read(const char *path);
/* A nameless file that holds the bytes, open at its start. */
int scratch_file(const void *bytes, size_t length);
