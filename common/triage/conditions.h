/* Conditions on a match of rules.c that its words alone cannot express. */
#pragma once

#include "common/triage/match.h"
#include "common/util/buffer.h"

/* False for Rust's assertions, which fail one test and leave the process running. */
bool condition_is_native_assertion(const char *text, struct match match);
/* Whether the function named after "In function" compiles kernels, as compileKernel() does. */
bool condition_names_kernel_compiler(const char *text, struct match match);
/* Whether a shell, env, make or CMake says that a program is absent. */
bool condition_names_missing_command(const char *text, struct match match);

/* Adds the name of that program. Returns false if the match names none. */
bool condition_add_missing_command(const char *text, struct match match, struct buffer *name);
