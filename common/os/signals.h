/* Signal names, and signal handling for the programs that have no libuv loop. */
#pragma once

struct signal_name {
    char text[16];
};

/* Returns a name such as "SIGSEGV", or "signal 40" for a signal that has none. */
struct signal_name signal_name(int number);

/* Restores the default action of every signal and unblocks it. Call it between fork and exec. */
void signals_reset(void);

/*
 * Returns a descriptor that becomes readable when a child exits or stops, or -1 on failure. A
 * forked process must call it again.
 */
int signals_watch_children(void);
/* Discards the pending bytes of a non-blocking descriptor that is only used for wake-ups. */
void signals_drain(int fd);
