/*
 * Errors are a code for programs and one line for people. A function that can fail takes a
 * `struct error *` last and returns false or NULL; callers add their context with error_prefix().
 * A message names the cause and, after a semicolon, the remedy.
 */
#pragma once

#include <stdbool.h>

#include "common/util/mem.h"

enum error_code {
    ERROR_NONE,
    ERROR_INVALID,     /* bad usage or input */
    ERROR_NOT_FOUND,   /* the thing named does not exist */
    ERROR_CONFLICT,    /* held by someone else, or too late */
    ERROR_SYSTEM,      /* this machine failed us */
    ERROR_UNREACHABLE, /* no answer from the server; trying again may help */
    ERROR_REFUSED,     /* the server said no; trying again will not help */
    ERROR_NO_SPACE,     /* a disk is too full to take it */
};

/* The exit statuses that all programs share. */
enum exit_status {
    EXIT_PASSED = 0,
    EXIT_TESTS_FAILED = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_NO_ANSWER = 3,
};

struct error {
    enum error_code code;
    char message[1024];
};

/* All four return false, so that `return error_set(...)` ends a failing function. */
bool error_set(struct error *error, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
/* Appends ": " and the text for errno. ENOENT becomes ERROR_NOT_FOUND. */
bool error_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts the text and ": " before the message. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "; " and the text after the message. */
bool error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Prints "PROGRAM: message" on standard error and returns the exit status that fits. */
enum exit_status error_report(const struct error *error, const char *program);
