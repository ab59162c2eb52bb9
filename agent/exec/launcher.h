/*
 * The launcher forks one supervisor per attempt, and keeps the attempt's lock until that supervisor
 * has exited. If a supervisor is killed, the launcher inherits the job's processes and kills them
 * before it releases the lock. If a supervisor is stopped, the launcher continues it.
 */
#pragma once

#include <stdbool.h>

/*
 * Starts a supervisor for each request that arrives on the socket. Returns true after the socket is
 * closed and the last supervisor has exited, or false if the launcher could not start.
 */
bool launcher_serve(int socket);
