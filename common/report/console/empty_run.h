/*
 * Runners whose consoles have no reader here still end with a line that says whether any test ran.
 * Most of them exit with 0 if none did, so that line is all that tells an empty job from a pass.
 */
#pragma once

#include <stdbool.h>

/* What a log's lines have said so far. A zeroed struct has seen none. */
struct empty_run {
    const char *format; /* of the last runner to say that it ran no test, or NULL */
    int status;         /* with which some version of that runner then exits, besides 0 */
    bool some_ran;      /* a runner said that it ran a test */
};

void empty_run_add_line(struct empty_run *seen, const char *line);
