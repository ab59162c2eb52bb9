/*
 * The checks that every request passes on the way to its handler, in this order:
 *
 * 1. When the headers arrive, check the token, its role and its rate limit (401, 403 or 429).
 * 2. If the body will be stored, check that the disk has space for it (507).
 * 3. When the body is complete, and if the request may write, wait briefly for the database to be
 *    writable (503, or 507 if the disk is full).
 * 4. Restrict a submit token to its project (403 or 404).
 * 5. Check that the token is still valid (401), and call the handler.
 *
 * A request that fails one of these checks has changed nothing.
 */
#pragma once

#include "server/http/http.h"

/* The listener's context must be a struct api. */
extern const struct http_middleware API_MIDDLEWARE;
