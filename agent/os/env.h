/*
 * The environment of a child process, and the rules for which of the agent's own variables a child
 * inherits.
 */
#pragma once

#include <stdint.h>

#include "common/util/vec.h"

/* A zeroed struct is empty. After the first variable is set, entries.items is a valid envp. */
struct env {
    struct strings entries; /* "NAME=value"; no name occurs twice */
};

/* Returns NULL if the variable is not set. The result is valid until the variable changes. */
const char *env_get(const struct env *env, const char *name);
/* Does nothing if value is NULL. */
void env_set(struct env *env, const char *name, const char *value);
void env_set_int(struct env *env, const char *name, int64_t value);
/* Sets the variable only if it is not set yet. */
void env_set_default(struct env *env, const char *name, const char *value);
/* Sets a variable from a "NAME=value" string. Ignores a string without "=". */
void env_put(struct env *env, const char *entry);
void env_unset(struct env *env, const char *name);
void env_free(struct env *env);

/* Copies all of this process's variables. */
void env_inherit_all(struct env *env);
/* Copies the variables whose names match one of the glob patterns. The list ends with NULL. */
void env_inherit_matching(struct env *env, const char *const *patterns);
/* Does the same, but skips variables that look like credentials, which a job must not see. */
void env_inherit_allowed(struct env *env, const char *const *patterns);
