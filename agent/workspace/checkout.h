/*
 * Fills the current folder with a revision of a git repository and its submodules, each through a
 * mirror. The result is a checkout one commit deep, which shares no file with the mirrors.
 */
#pragma once

#include "common/protocol/assignment.h"

struct checkout {
    const struct assignment *assignment;
    const char *credential; /* or NULL */
    const char *mirrors;    /* a shelf */
    const char *key_file;   /* where an SSH key may lie meanwhile */
    const char *spool;      /* gets the id of the commit (commit_file.h), unless it is NULL */
};

/* ERROR_INVALID if no host could do better, and ERROR_UNREACHABLE if a server gave no answer. */
bool checkout_make(const struct checkout *checkout, struct error *error);
