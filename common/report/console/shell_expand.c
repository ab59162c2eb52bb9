#include "common/report/console/shell_expand.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define COMMAND_SEPARATORS "\n;&|()`"
#define WORD_SEPARATORS " \t\r" COMMAND_SEPARATORS
/* These bound the memory used by a script whose variables expand one another. */
#define VALUE_LIMIT 4096
#define EXPANSION_LIMIT ((size_t)4 << 20)

/* An assignment that follows one of these words is still a statement, not a program's argument. */
static const char *const ASSIGNMENT_KEYWORDS[] = {
    "export", "local", "declare", "readonly", "env", "then", "else", "do", "{", NULL,
};

/* Expands "$NAME", "${NAME}", "${NAME[@]}" or "${NAME:-default}". Returns the end of it. */
static const char *expand_variable(const char *dollar, const struct map *variables,
                                   struct buffer *out)
{
    bool has_braces = dollar[1] == '{';
    const char *start = dollar + 1 + has_braces;
    const char *end = start + strspn(start, NAME_CHARACTERS);
    char *name = mem_strndup(start, (size_t)(end - start));
    const char *value = map_get(variables, name);
    free(name);
    const char *close = has_braces ? end + strcspn(end, "}$\n") : end;
    const char *operation = end + (*end == ':');
    bool has_default = operation < close && strchr("-=+", *operation);
    /* An unknown variable without a default becomes "$". It may name a wrapper, so invocations.c
     * reads the word after "$" as a program. A default is added even if a value is known. */
    if (out->length < EXPANSION_LIMIT)
        buffer_add(out, value ? value : has_default ? "" : "$");
    if (has_default)
        buffer_printf(out, " %.*s", (int)(close - operation - 1), operation + 1);
    return close + (has_braces && *close == '}');
}

/* Copies one character, variable or line continuation. Returns what follows it. */
static const char *expand_next(const char *at, const struct map *variables, struct buffer *out)
{
    if (text_starts_with(at, "\\\n") || text_starts_with(at, "\\\r\n"))
        return strchr(at, '\n') + 1;
    if (*at == '$')
        return expand_variable(at, variables, out);
    buffer_add_char(out, *at);
    return at + 1;
}

/* Returns the end of an assigned value, which may be quoted or be an array in parentheses. */
static const char *find_value_end(const char *value)
{
    const char *at = value;
    if (*at == '(') {
        const char *close = memchr(at, ')', strnlen(at, VALUE_LIMIT));
        return close ? close : at;
    }
    while (*at && !strchr(WORD_SEPARATORS, *at)) {
        const char *close = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
        at = close ? close + 1 : at + 1 + (*at == '\\' && at[1]);
    }
    return at;
}

/* If the word is an assignment, stores the value and returns the word's end. Otherwise returns
 * NULL. A value that runs a command is not stored, so that the command stays in the script. */
static const char *read_assignment(const char *word, struct map *variables)
{
    size_t name_length = strspn(word, NAME_CHARACTERS);
    const char *equals = word + name_length + (word[name_length] == '+');
    if (!name_length || *equals != '=')
        return NULL;
    const char *end = find_value_end(equals + 1);
    size_t length = (size_t)(end - equals);
    if (memmem(equals, length + (*end != '\0'), "$(", 2) || memchr(equals, '`', length))
        return NULL;

    char *name = mem_strndup(word, name_length);
    const char *earlier = map_get(variables, name);
    struct buffer value = {0};
    buffer_add(&value, earlier ? earlier : "");
    if (value.length < VALUE_LIMIT)
        buffer_separate(&value, " ");
    for (const char *at = equals + 1; at < end && value.length < VALUE_LIMIT;) {
        if (strchr("(\"'\n", *at)) {
            buffer_separate(&value, " ");
            at++;
        } else {
            at = expand_next(at, variables, &value);
        }
    }
    free(map_remove(variables, name));
    map_put(variables, name, buffer_take(&value));
    free(name);
    return end;
}

static bool is_assignment_keyword(const char *word)
{
    char *copy = mem_strndup(word, strcspn(word, WORD_SEPARATORS));
    bool is_keyword = text_index(ASSIGNMENT_KEYWORDS, copy) >= 0;
    free(copy);
    return is_keyword;
}

char *shell_expand(const char *script, struct map *variables)
{
    struct buffer out = {0};
    bool is_before_program = true;
    for (const char *at = script; *at;) {
        bool starts_word =
            !strchr(WORD_SEPARATORS, *at) && (at == script || strchr(WORD_SEPARATORS, at[-1]));
        const char *assignment_end = starts_word ? read_assignment(at, variables) : NULL;
        if (starts_word && *at == '#') {
            at += strcspn(at, "\n");
        } else if (assignment_end && is_before_program) {
            at = assignment_end;
        } else {
            if (strchr(COMMAND_SEPARATORS, *at))
                is_before_program = true;
            else if (starts_word && is_before_program && *at != '\\')
                is_before_program = is_assignment_keyword(at);
            at = expand_next(at, variables, &out);
        }
    }
    return buffer_take(&out);
}
