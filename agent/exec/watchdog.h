/*
 * Keeps an attempt's supervisor and launcher running. A stopped supervisor enforces no timeout, and
 * a stopped launcher neither starts nor releases an attempt. The watchdog continues either one, and
 * kills one that is stopped again and again, as by a job that signals its parent in a loop.
 */
#pragma once

#include <stdbool.h>

#include "agent/exec/launcher_client.h"

/* spool and launcher must outlive it. */
struct watchdog *watchdog_open(struct launcher *launcher, const char *spool);
/* Whether it has killed the supervisor. Takes NULL. */
bool watchdog_killed_supervisor(const struct watchdog *watchdog);
/* Sets *watchdog to NULL, which it may be already. */
void watchdog_close(struct watchdog **watchdog);
