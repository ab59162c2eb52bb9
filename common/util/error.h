/*
 * An error has a code for programs and a one-line message for people. A function that can fail
 * takes a `struct error *` as its last parameter and returns false or NULL. Callers add context
 * with error_prefix(). A message states the cause and then, after a semicolon, how to fix it.
 */
#pragma once

#include <stdbool.h>

#include "common/util/mem.h"

enum error_code {
    ERROR_NONE,
    ERROR_INVALID,     /* bad usage or input */
    ERROR_NOT_FOUND,   /* the named object does not exist */
    ERROR_CONFLICT,    /* the object is in use, or its state no longer allows the request */
    ERROR_SYSTEM,      /* a system call or a local resource failed */
    ERROR_UNREACHABLE, /* the server did not answer; a retry may succeed */
    ERROR_REFUSED,     /* the server refused; a retry will not succeed */
    ERROR_NO_SPACE,    /* a disk is full */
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
/*
 * Appends ": " and strerror(errno). The code is ERROR_NOT_FOUND for ENOENT, ERROR_NO_SPACE for
 * ENOSPC and EDQUOT, and otherwise ERROR_SYSTEM.
 */
bool error_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Prepends the text and ": " to the message. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Appends "; " and advice on how to fix the error. */
bool error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2);
