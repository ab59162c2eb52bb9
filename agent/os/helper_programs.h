/* Where the agent's helper programs are, and where it keeps folders of .icd files. */
#pragma once

#include "agent/os/job_user.h"
#include "common/util/vec.h"

/* Under the installation's prefix. */
#define HELPER_PROGRAMS_DIR "libexec/ci-farm"

/* ci-launcher gives this answer to this flag, which shows that helpers can be started. */
#define LAUNCHER_CHECK_FLAG "--check"
#define LAUNCHER_CHECK_ANSWER "ci-launcher works"

/* ci-launcher FLAG USER PROGRAM [WORD...] becomes that user, and then that program. */
#define LAUNCHER_USER_FLAG "--as"

/* In icd_base: the cache of the probes and canaries. */
#define HELPER_POCL_CACHE "pocl-cache"

/* Under emulation, each program here is a script that starts the real one (emulator.h). */
struct helper_programs {
    char *launcher;
    char *probe;
    char *selftest;
    char *workspace;
    char *layer; /* empty on macOS */
    char *icd_base;
    const struct job_user *user; /* who runs jobs, probes and canaries; or NULL */
};

/* Whatever the result, the caller calls helper_programs_free(). */
bool helper_programs_find(struct helper_programs *helpers, const char *icd_base, struct error *error);
/* Sets the user, which may be NULL, and gives it what it needs in icd_base. */
bool helper_programs_set_user(struct helper_programs *helpers, const struct job_user *user, struct error *error);
/* Starts an argv that runs one of the programs as that user. libuv would drop its groups. */
void helper_programs_start_argv(const struct helper_programs *helpers, const char *program, struct strings *argv);
void helper_programs_free(struct helper_programs *helpers);
