#include "agent/cmd/settings_file.h"

#include <stdlib.h>
#include <string.h>

#include "common/config/document.h"
#include "common/util/buffer.h"

/* Writes the value as JSON, which is valid YAML and has unambiguous quoting. */
static void add_setting(struct buffer *text, const char *key, const json_t *value)
{
    if (json_is_null(value))
        return;
    char *written = mem_check(json_dumps(value, JSON_ENCODE_ANY));
    buffer_printf(text, "%s: %s\n", key, written);
    free(written);
}

/* An existing option stays in place, under its comment. New options are appended. */
static char *rewrite(const char *text, const json_t *changes)
{
    struct buffer result = {0};
    json_t *pending = json_deep_copy(changes);
    bool in_old_value = false;
    while (*text) {
        size_t length = strcspn(text, "\n");
        char *key = mem_strndup(text, strcspn(text, ": \n"));
        const json_t *value = json_object_get(pending, key);
        bool is_comment = strchr("#\n", text[strspn(text, " \t\r")]) != NULL;
        in_old_value = value || (in_old_value && (is_comment || *text == ' '));
        if (value)
            add_setting(&result, key, value);
        else if (!in_old_value || is_comment)
            buffer_printf(&result, "%.*s\n", (int)length, text);
        json_object_del(pending, key);
        free(key);
        text += length + (text[length] == '\n');
    }
    const char *new_key;
    json_t *new_value;
    json_object_foreach (pending, new_key, new_value)
        add_setting(&result, new_key, new_value);
    json_decref(pending);
    return buffer_take(&result);
}

static json_t *parse(const char *name, const char *text, struct error *error)
{
    struct document document;
    if (!document_parse(&document, name, text, strlen(text), error))
        return NULL;
    json_t *root = json_is_null(document.root) ? json_object() : json_deep_copy(document.root);
    document_free(&document);
    return root;
}

static void apply(json_t *settings, json_t *changes)
{
    const char *key;
    json_t *value;
    json_object_foreach (changes, key, value) {
        if (json_is_null(value))
            json_object_del(settings, key);
        else
            json_object_set(settings, key, value);
    }
}

char *settings_file_edit(const char *name, const char *text, const json_t *changes,
                         struct error *error)
{
    json_t *wanted = parse(name, text, error);
    if (!wanted)
        return NULL;
    apply(wanted, (json_t *)changes);

    /* Editing by lines only guesses at the YAML structure, so parse the result to verify it. */
    char *edited = rewrite(text, changes);
    json_t *got = parse(name, edited, error);
    if (!json_equal(wanted, got)) {
        error_set(error, ERROR_INVALID,
                  "cannot edit %s; start each of its options on a line of its own, or remove it",
                  name);
        free(edited);
        edited = NULL;
    }
    json_decref(wanted);
    json_decref(got);
    return edited;
}
