/* Turns an assignment into a fresh workspace and a plan in its spool. */
#pragma once

#include "agent/job/environment.h"

/* What is the same for every attempt on this agent. */
struct run_settings {
    struct helper_programs helpers;
    char *spool_dir;
    char *work_dir;
    const char *cache_dir;
    const char *mirror_dir;
    const char *bundle_dir;
    const char *setup; /* absolute, or NULL */
    int64_t grace;
    int64_t log_cap;
};

/* devices is an array of the inventory's entries. */
bool prepare_attempt(const struct run_settings *settings, const struct legacy_assignment *assignment,
                     const json_t *devices, const char *spool, const char *workspace,
                     struct error *error);
