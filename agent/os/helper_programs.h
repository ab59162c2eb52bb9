/* Where the agent's helper programs are, and where it keeps folders of .icd files. */
#pragma once

#include "agent/sandbox/job_user.h"
#include "common/util/vec.h"

/* Under the installation's prefix. */
#define TOOLS_FOLDER "libexec/ci-farm"

/* ci-launcher gives this answer to this flag, which shows that helpers can be started. */
#define LAUNCHER_CHECK_FLAG "--check"
#define LAUNCHER_CHECK_ANSWER "ci-launcher works"

/* ci-launcher FLAG USER PROGRAM [WORD...] becomes that user, and then that program. */
#define LAUNCHER_USER_FLAG "--as"

/* In icd_base: the cache of the probes and canaries. */
#define TOOLS_POCL_CACHE "pocl-cache"

/* Under emulation, each program here is a script that starts the real one (emulator.h). */
struct tools {
    char *launcher;
    char *probe;
    char *selftest;
    char *workspace;
    char *layer; /* empty on macOS */
    char *icd_base;
    const struct job_user *user; /* who runs jobs, probes and canaries; or NULL */
};

/* Whatever the result, the caller calls tools_free(). */
bool tools_find(struct tools *tools, const char *icd_base, struct error *error);
/* Sets the user, which may be NULL, and gives it what it needs in icd_base. */
bool tools_set_user(struct tools *tools, const struct job_user *user, struct error *error);
/* Starts an argv that runs one of the programs as that user. libuv would drop its groups. */
void tools_start_command(const struct tools *tools, const char *program, struct strings *argv);
void tools_free(struct tools *tools);
