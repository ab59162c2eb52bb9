/*
 * Keeps requests that would change something from their handlers while the database cannot be
 * written. A refused request has therefore changed nothing.
 */
#pragma once

#include "server/http/http.h"

/* For http_guard.dispatch. A request that is admitted goes on to ACCESS_GUARD's. */
http_handler admission_dispatch;
