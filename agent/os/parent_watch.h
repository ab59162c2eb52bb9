/*
 * Makes a helper program exit when the agent is gone. A helper can hang inside a driver, and only
 * the agent enforces its timeout. The helper therefore exits when its standard output has no
 * reader.
 */
#pragma once

/* Call this before loading a driver, and before redirecting standard output. */
void parent_watch_start(void);
