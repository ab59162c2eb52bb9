#include "agent/os/env.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

/* A job never inherits a variable that looks like a credential, even if a pattern matches it. */
static const char *const CREDENTIALS[] = {"*TOKEN*", "*SECRET*", "*PASSWORD*", "*_KEY", NULL};
static const char *const NO_PATTERNS[] = {NULL};

/* Accepts a name or a "NAME=value" string. Returns NULL if the variable is not set. */
static char **find_entry(const struct env *env, const char *name)
{
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < env->entries.count; i++) {
        char **entry = &env->entries.items[i];
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    }
    return NULL;
}

/* Takes ownership of entry. */
static void store_entry(struct env *env, char *entry)
{
    char **existing = find_entry(env, entry);
    if (existing) {
        free(*existing);
        *existing = entry;
    } else {
        strings_take(&env->entries, entry);
    }
}

const char *env_get(const struct env *env, const char *name)
{
    char **entry = find_entry(env, name);
    return entry ? strchr(*entry, '=') + 1 : NULL;
}

void env_set(struct env *env, const char *name, const char *value)
{
    if (value)
        store_entry(env, mem_printf("%s=%s", name, value));
}

void env_set_int(struct env *env, const char *name, int64_t value)
{
    store_entry(env, mem_printf("%s=%" PRId64, name, value));
}

void env_set_default(struct env *env, const char *name, const char *value)
{
    if (!find_entry(env, name))
        env_set(env, name, value);
}

void env_put(struct env *env, const char *entry)
{
    if (strchr(entry, '='))
        store_entry(env, mem_strdup(entry));
}

void env_unset(struct env *env, const char *name)
{
    char **entry = find_entry(env, name);
    if (!entry)
        return;
    free(*entry);
    for (; *entry; entry++)
        entry[0] = entry[1];
    env->entries.count--;
}

void env_free(struct env *env)
{
    strings_free(&env->entries);
}

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    }
    return false;
}

static void inherit(struct env *env, const char *const *included, const char *const *excluded)
{
    for (char **entry = environ; *entry; entry++) {
        char *name = mem_strndup(*entry, strcspn(*entry, "="));
        if (matches_any(included, name) && !matches_any(excluded, name))
            env_put(env, *entry);
        free(name);
    }
}

void env_inherit_all(struct env *env)
{
    inherit(env, (const char *const[]){"*", NULL}, NO_PATTERNS);
}

void env_inherit_matching(struct env *env, const char *const *patterns)
{
    inherit(env, patterns, NO_PATTERNS);
}

void env_inherit_allowed(struct env *env, const char *const *patterns)
{
    inherit(env, patterns, CREDENTIALS);
}
