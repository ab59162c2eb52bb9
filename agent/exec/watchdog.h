/*
 * Keeps an attempt's supervisor and launcher running. A stopped supervisor enforces no timeout, and
 * a stopped launcher neither starts nor releases an attempt. The watchdog continues either one, and
 * kills one that is stopped again and again, for example by a job that sends it SIGSTOP in a loop.
 */
#pragma once

#include <stdbool.h>

#include "agent/exec/launcher_client.h"

/* The launcher and the spool's path must outlive the watchdog. */
struct watchdog *watchdog_open(struct launcher_client *launcher, const char *spool);
/* Returns whether the watchdog has killed the supervisor. Accepts NULL. */
bool watchdog_killed_supervisor(const struct watchdog *watchdog);
/* Frees the watchdog and sets *watchdog to NULL. It may already be NULL. */
void watchdog_close(struct watchdog **watchdog);
