/*
 * The progress of a large transfer, on standard error: one line that is redrawn on a terminal, and
 * elsewhere a line for each quarter. A small transfer shows nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start with what and total. */
struct progress_bar {
    const char *what; /* "Sending the source" */
    int64_t total;
    int64_t percent_shown;
    bool drawn;
};

/* A callback, whose context is the meter. */
void progress_bar_update(int64_t done, void *context);
void progress_bar_finish(struct progress_bar *meter);
