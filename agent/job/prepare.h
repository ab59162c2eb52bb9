/* Turns an assignment into a fresh workspace and a plan in its spool. */
#pragma once

#include "agent/job/environment.h"

/* What is the same for every attempt on this agent. */
struct run_settings {
    struct tools tools;
    char *spool_folder;
    char *work_folder;
    const char *cache_folder;
    const char *mirror_folder;
    const char *bundle_folder;
    const char *setup; /* absolute, or NULL */
    int64_t grace;
    int64_t log_cap;
};

/* devices is an array of the inventory's entries. */
bool prepare_attempt(const struct run_settings *settings, const struct legacy_assignment *assignment,
                     const json_t *devices, const char *spool, const char *workspace,
                     struct error *error);
