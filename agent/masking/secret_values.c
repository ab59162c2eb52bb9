#include "agent/masking/secret_values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/json.h"
#include "common/util/text.h"

/* A shorter line, such as a JSON brace, reveals nothing and would be masked everywhere. */
#define SHORTEST_LINE 3
/* A shorter field is likely to be an ordinary word, unless its key says that it is a credential. */
#define SHORTEST_FIELD 8
#define SHORTEST_CREDENTIAL 4
#define SHORTEST_DETECTED 8
/* "development" is an ordinary word. Anything longer may be a passphrase. */
#define LONGEST_WORD 11

struct selection {
    struct strings *values;
    bool is_for_detection;
};

static void add_trimmed(const struct selection *selection, const char *text, size_t shortest)
{
    char *trimmed = text_trimmed(text, strlen(text));
    if (strlen(trimmed) >= (selection->is_for_detection ? SHORTEST_DETECTED : shortest))
        strings_add(selection->values, trimmed);
    free(trimmed);
}

enum key_kind { KEY_UNKNOWN, KEY_CREDENTIAL, KEY_DESCRIPTIVE };

static enum key_kind classify_key(const char *key)
{
    static const char *const descriptive_endings[] = {
        "type", "name",     "user",       "region",  "host",     "domain", "email",
        "uri",  "cert_url", "project_id", "version", "endpoint", "author",
    };
    static const char *const credential_parts[] = {"pass", "pwd",  "secret",     "token",
                                                   "key",  "auth", "credential", "pin"};
    char *lower = text_lower(mem_strdup(key));
    enum key_kind kind = KEY_UNKNOWN;
    for (size_t i = 0; i < ARRAY_SIZE(credential_parts); i++)
        kind = strstr(lower, credential_parts[i]) ? KEY_CREDENTIAL : kind;
    for (size_t i = 0; i < ARRAY_SIZE(descriptive_endings); i++)
        kind = text_ends_with(lower, descriptive_endings[i]) ? KEY_DESCRIPTIVE : kind;
    free(lower);
    return kind;
}

static bool is_lower_case_word(const char *text)
{
    while (islower((unsigned char)*text))
        text++;
    return !*text;
}

/* Recognises a PEM header, an INI section, a comment, or a YAML key without a value. */
static bool is_structure(const char *line)
{
    char *text = text_trimmed(line, strlen(line));
    bool is = text_starts_with(text, "-----") || text_starts_with(text, "# ") ||
              (*text == '[' && text_ends_with(text, "]")) || text_ends_with(text, ":");
    free(text);
    return is;
}

static void add_text(const struct selection *selection, const char *text, size_t shortest);

static void add_field(const struct selection *selection, const char *key, const char *text)
{
    enum key_kind kind = classify_key(key);
    /* A URI may carry a password. */
    bool is_public = kind == KEY_DESCRIPTIVE ? !(strstr(text, "://") && strchr(text, '@'))
                                             : kind == KEY_UNKNOWN && is_lower_case_word(text) &&
                                                   strlen(text) <= LONGEST_WORD;
    if (!is_public || !selection->is_for_detection)
        add_text(selection, text, kind == KEY_CREDENTIAL ? SHORTEST_CREDENTIAL : SHORTEST_FIELD);
}

/* The items of an array have the array's key. */
static void add_fields(const struct selection *selection, const char *key, json_t *json)
{
    const char *name;
    json_t *member;
    json_object_foreach (json, name, member)
        add_fields(selection, name, member);
    for (size_t i = 0; i < json_array_size(json); i++)
        add_fields(selection, key, json_array_get(json, i));
    if (json_is_string(json))
        add_field(selection, key, json_string_value(json));
    if (json_is_integer(json)) {
        char *number = mem_printf("%" JSON_INTEGER_FORMAT, json_integer_value(json));
        add_field(selection, key, number);
        free(number);
    }
}

static void add_text(const struct selection *selection, const char *text, size_t shortest)
{
    add_trimmed(selection, text, shortest);
    json_t *json = json_loads(text_skip_bom(text), JSON_DECODE_ANY, NULL);
    /* An integer that is too large for jansson must not hide the other fields. */
    json = json ? json : json_loads(text_skip_bom(text), JSON_DECODE_INT_AS_REAL, NULL);
    bool has_fields = json_is_object(json) || json_is_array(json) || json_is_string(json);
    if (has_fields)
        add_fields(selection, "", json);
    json_decref(json);

    struct strings lines = {0};
    strings_split(&lines, text, '\n');
    for (size_t i = 0; lines.count > 1 && i < lines.count; i++) {
        if (!selection->is_for_detection || !(has_fields || is_structure(lines.items[i])))
            add_trimmed(selection, lines.items[i],
                        shortest > SHORTEST_LINE ? shortest : SHORTEST_LINE);
    }
    strings_free(&lines);
}

void secret_values_to_mask(struct strings *values, const char *secret)
{
    add_text(&(struct selection){values}, secret, 1);
}

void secret_values_to_detect(struct strings *values, const char *secret)
{
    add_text(&(struct selection){values, .is_for_detection = true}, secret, 1);
}
