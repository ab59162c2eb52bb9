/*
 * Restricts a submit token to its project. A route that accepts submit tokens names a scope as well
 * as its roles, so its handler needs no check. Another project's data appears not to exist.
 */
#pragma once

#include "server/db/store.h"
#include "server/http/http.h"

/* These share http_route.roles_and_scope with the bits of enum role. */
enum scope {
    OWN_WORK = 1 << 16,     /* the path must name one of the project's runs or jobs */
    OWN_LIST = 1 << 17,     /* ?project= is set to the project */
    OWN_SOURCE = 1 << 18,   /* the path must name a bundle that the project uploaded */
    OWN_JOB_FILE = 1 << 19, /* the job file must name the project, and only its bundles */
    UNSCOPED = 1 << 20,     /* the route reveals nothing about any project */
};

/* Either replies with a refusal, or calls next. Both may happen later, after a database read. */
void scopes_check(struct store *store, struct http_request *request, http_handler *next);
