/*
 * Tells the agent which processes are responsible for a spool. Each holds a POSIX record lock on
 * one byte of a file in it. The kernel reports a lock's holder and releases the lock when the
 * holder ends, so the answer is never a stale process id, even across a restart of the agent.
 */
#pragma once

#include <sys/types.h>

enum spool_owner { SPOOL_SUPERVISOR, SPOOL_LAUNCHER, SPOOL_OWNER_COUNT };

/* Returns a descriptor that registers this process until it is closed, or -1. */
int spool_owner_register(int spool_fd, enum spool_owner role);
/*
 * Returns 0 if no process has that role. An owner must not call this, because closing any
 * descriptor of the file would release its lock.
 */
pid_t spool_owner_find(const char *spool, enum spool_owner role);
