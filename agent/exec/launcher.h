/*
 * The launcher's supervisors. One whose attempt left nothing behind waits a moment for the next,
 * since its fork and exit cost a third as much as the shortest job.
 *
 * The launcher holds on to each attempt's lock until its supervisor is through with it. If one is
 * killed, its job's processes fall to the launcher, which ends them before it lets the lock go.
 * The launcher continues a supervisor that is stopped.
 */
#pragma once

#include <stdbool.h>

/*
 * Has each charge that comes on the socket supervised. Returns once the socket is closed and the
 * last is over, or false if it could not begin.
 */
bool crew_serve(int socket);
