/* Detects that no test ran, for runners that have no reader in formats/. Most of them exit with 0
 * in that case, so only their summary line distinguishes an empty job from a pass. */
#pragma once

#include <stdbool.h>

/* What the summary lines have shown so far. Start with a zeroed struct. */
struct empty_run {
    const char *format; /* the last runner that reported no tests, or NULL */
    int status;         /* a nonzero status that some versions then exit with, or 0 */
    bool some_ran;      /* some runner reported that it ran a test */
};

void empty_run_add_line(struct empty_run *seen, const char *line);
