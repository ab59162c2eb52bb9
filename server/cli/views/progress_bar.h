/*
 * Shows the progress of a large transfer on standard error. On a terminal it redraws one line, and
 * elsewhere it prints a line at each quarter. A small transfer shows nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Initialize `what` and `total`, and leave the rest zero. */
struct progress_bar {
    const char *what; /* such as "Sending the source" */
    int64_t total;
    int64_t percent_shown;
    bool drawn;
};

/* The context is the struct progress_bar, so that this can be used as a callback. */
void progress_bar_update(int64_t done, void *context);
void progress_bar_finish(struct progress_bar *bar);
