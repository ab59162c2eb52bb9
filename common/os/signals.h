/* Signals, for the programs that have no libuv loop. */
#pragma once

struct signal_name {
    char text[16];
};

/* "SIGSEGV", or "signal 40". */
struct signal_name signal_name(int number);

/* Between fork and exec: undoes every ignored, caught and blocked signal. */
void signals_reset(void);

/*
 * Returns a descriptor that is readable once a child has ended or stopped, or -1. Call it again
 * after a fork.
 */
int signals_watch_children(void);
/* Empties a non-blocking descriptor that serves only to wake its reader. */
void signals_drain(int fd);
