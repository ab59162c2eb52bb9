/*
 * Keeps a submit token within its project. A route that lets one in names a scope beside its roles,
 * and the handler need know nothing of it. What is another project's reads as if it did not exist.
 */
#pragma once

#include "server/api/context.h"

/* Above the bits of enum role. */
enum scope {
    OWN_WORK = 1 << 16,     /* the path names one of the project's runs or jobs */
    OWN_LIST = 1 << 17,     /* ?project= is the project */
    OWN_SOURCE = 1 << 18,   /* the path names a bundle that the project has uploaded */
    OWN_JOB_FILE = 1 << 19, /* the body is a job file of the project, with such a bundle or none */
    ALL_OF_IT = 1 << 20,    /* the route shows nothing of any project */
};

/* Answers the request or, now or later, gives it to access_proceed(). */
void scopes_confine(struct http_request *request);
