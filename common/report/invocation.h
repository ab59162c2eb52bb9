/*
 * Whether a shell script or a command line runs pytest or unittest. Both can start with bare dots,
 * which alone would not tell a test run from a build's progress bar. Also whether it tells a runner
 * to stop at a failure, which not every runner's output shows.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct invocations {
    const char *format; /* of the last one's console; NULL if there is none */
    size_t count;
    bool may_repeat; /* one follows the start of a loop */
    bool fails_fast; /* some runner, of any kind, has an option to stop at a failure */
};

/* Leaves out those that only ask a question, such as --version, or that print to a file. */
struct invocations invocations_find(const char *script);
