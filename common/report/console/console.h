/*
 * Finds the runs of test runners in a log, and adds up their results.
 *
 * A run that begins before another has ended is either the output of one of its tests, or follows
 * its death. Only later lines tell which, so both are read: if the earlier run goes on, the later
 * is forgotten, and otherwise both count.
 */
#pragma once

#include "common/report/report.h"
#include "common/report/text/text_source.h"

/* Reads the source to its end into an empty report. Fails only to refuse it. command is what
 * printed it, or NULL. */
bool console_read(struct text_source *source, const char *command, struct report *report,
                  struct error *error);
