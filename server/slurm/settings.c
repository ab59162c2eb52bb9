#include "server/slurm/settings.h"

#include <stdlib.h>
#include <string.h>

#include "common/client/web_url.h"
#include "common/util/text.h"

#define NAME_LIMIT 32

#define SETTING(member) .offset = offsetof(struct slurm_settings, member)
static const struct field FIELDS[] = {
    {"server", FIELD_TEXT, SETTING(server)},
    {"agent", FIELD_TEXT, SETTING(agent)},
    {"agent_options", FIELD_LIST, SETTING(agent_options)},
    {"folder", FIELD_TEXT, SETTING(dir)},
    {"poll", FIELD_DURATION, SETTING(poll), 100, 10 * MINUTE},
    {"pools", FIELD_VALUE, SETTING(pool_values)},
    {0},
};

#define POOL(member) .offset = offsetof(struct slurm_pool, member)
static const struct field POOL_FIELDS[] = {
    {"device", FIELD_PAIRS, POOL(device)},
    {"devices", FIELD_INT, POOL(spec.devices), 1, 1024},
    {"options", FIELD_LIST, POOL(options)},
    {"max", FIELD_INT, POOL(max), 1, 10000},
    {"time", FIELD_DURATION, POOL(time), 5 * MINUTE, 365 * DAY},
    {"idle", FIELD_DURATION, POOL(idle), 100, DAY},
    {"one_job", FIELD_FLAG, POOL(spec.one_job)},
    {"env", FIELD_PAIRS, POOL(env)},
    {"agent_options", FIELD_LIST, POOL(agent_options)},
    {0},
};

/* The server sets these options itself, or they would hide the job or its agent from the server. */
static const char *const RESERVED_SBATCH_OPTIONS[] = {
    "array",     "chdir", "clusters", "job-name", "nodes", "output", "requeue",
    "test-only", "time",  "time-min", "wait",     "wrap",  NULL,
};
static const char *const RESERVED_AGENT_OPTIONS[] = {
    "data", "exit-when-idle", "host-slots", "label",      "lifetime",
    "name", "one-job",        "server",     "token-file", NULL,
};

static bool check_options(const struct strings *options, const char *const *reserved,
                          const char *key, struct error *error)
{
    for (size_t i = 0; i < options->count; i++) {
        const char *option = options->items[i];
        size_t length = strcspn(option, "= ");
        if (!text_starts_with(option, "--") || length == 2 || option[length] == ' ')
            return error_set(error, ERROR_INVALID,
                             "%s: '%s' is not a long option; write each as one item, --NAME=VALUE",
                             key, option);
        char *name = mem_strndup(option + 2, length - 2);
        bool is_reserved = text_index(reserved, name) >= 0;
        free(name);
        if (is_reserved)
            return error_set(error, ERROR_INVALID,
                             "%s: %.*s is for the server to decide; leave it out", key, (int)length,
                             option);
    }
    return true;
}

/* ---- The kind of device ---- */

/* Validates the value as a selector term, since the selector parser has the best error messages. */
static bool check_value(const char *key, const char *value, struct error *error)
{
    struct selector selector;
    char *term = mem_printf("%s=%s", key, value);
    bool ok = selector_parse(&selector, term, error);
    selector_free(&selector);
    free(term);
    return ok;
}

static bool add_list(struct attributes *attrs, const char *key, const char *value,
                     struct error *error)
{
    struct strings items = {0};
    strings_split(&items, value, ',');
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++)
        ok = check_value(key, text_lower(items.items[i]), error);
    attributes_set_list(attrs, key, &items);
    strings_free(&items);
    return ok;
}

static bool add_attribute(struct attributes *attrs, const char *key, const char *value,
                          struct error *error)
{
    static const char *const reserved[] = {"id", "host", "uuid", "pci", "pool", NULL};
    const struct attribute_spec *attribute = attribute_find(key);
    int64_t size;
    if (text_index(reserved, key) >= 0)
        return error_set(error, ERROR_INVALID, "%s is set by the farm; leave it out", key);
    if (!attribute)
        return device_add_label(attrs, key, value, error);
    if (attribute->type == ATTRIBUTE_LIST)
        return add_list(attrs, key, value, error);
    if (attribute->type == ATTRIBUTE_SIZE) {
        if (!units_parse_size(value, &size, error))
            return false;
        attributes_set_integer(attrs, key, size);
        return true;
    }
    char *text = mem_strdup(value);
    attributes_set_text(attrs, key, attribute->choices ? text_lower(text) : text);
    free(text);
    return !attribute->choices || check_value(key, value, error);
}

static bool read_device(struct slurm_pool *pool, struct error *error)
{
    struct attributes *attrs = &pool->spec.attrs;
    attributes_set_text(attrs, "type", "gpu");
    attributes_set_text(attrs, "pool", pool->name);
    const char *key;
    json_t *value;
    json_object_foreach (pool->device, key, value) {
        if (!add_attribute(attrs, key, json_string_value(value), error))
            return error_prefix(error, "device");
    }
    return (*attributes_text_or(attrs, "platform", "") &&
            (*attributes_text_or(attrs, "model", "") || attributes_is_host(attrs))) ||
           error_set(error, ERROR_INVALID,
                     "device needs a model and a platform; write it like "
                     "'device: {model: H100, platform: linux-x86_64}'");
}

/* ---- Pools ---- */

/* The name becomes part of the names of Slurm jobs, files and tokens. */
static bool check_name(const char *name, struct error *error)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return (length && length <= NAME_LIMIT && !name[length]) ||
           error_set(error, ERROR_INVALID,
                     "'%s' cannot name a pool; use up to %d lower-case letters, digits, _ and -",
                     name, NAME_LIMIT);
}

static bool read_pool(struct slurm_settings *settings, const struct document *document,
                      const char *name, struct error *error)
{
    const json_t *value = json_object_get(settings->pool_values, name);
    struct slurm_pool *pool = mem_alloc(sizeof(*pool));
    *pool = (struct slurm_pool){mem_strdup(name), .spec.devices = 1, .max = 1, .time = 4 * HOUR,
                                .idle = MINUTE};
    vec_push(&settings->pools, pool);
    if (!check_name(name, error))
        return document_locate(document, settings->pool_values, name, error);
    if (!fields_read(POOL_FIELDS, document, value, pool, error))
        return false;
    pool->time -= pool->time % MINUTE;
    pool->spec.longest_job = pool->time - SLURM_END_MARGIN - SLURM_START_MARGIN;
    const char *invalid_field =
        !read_device(pool, error)                                                   ? "device"
        : !check_options(&pool->options, RESERVED_SBATCH_OPTIONS, "options", error) ? "options"
        : !check_options(&pool->agent_options, RESERVED_AGENT_OPTIONS, "agent_options", error)
            ? "agent_options"
            : NULL;
    return !invalid_field || document_locate(document, value, invalid_field, error);
}

/* Returns the name of the field that is invalid, or NULL. */
static const char *check_file(struct slurm_settings *settings, struct error *error)
{
    if (!settings->server) {
        error_set(error, ERROR_INVALID,
                  "server is missing; give the URL that the nodes connect to");
        return "server";
    }
    if (!web_url_check_base(settings->server, error))
        return "server";
    if (!settings->dir || *settings->dir != '/') {
        error_set(
            error, ERROR_INVALID,
            "folder must be an absolute path; give one that the nodes can write their logs in");
        return "folder";
    }
    if (!json_object_size(settings->pool_values)) {
        error_set(error, ERROR_INVALID, "pools names none; map each pool's name to its settings");
        return "pools";
    }
    return check_options(&settings->agent_options, RESERVED_AGENT_OPTIONS, "agent_options", error)
               ? NULL
               : "agent_options";
}

bool slurm_settings_read(struct slurm_settings *settings, const struct document *document,
                         struct error *error)
{
    *settings = (struct slurm_settings){.agent = mem_strdup("ci-agent"), .poll = 15 * SECOND};
    if (!fields_read(FIELDS, document, document->root, settings, error))
        return false;
    const char *invalid_field = check_file(settings, error);
    if (invalid_field)
        return document_locate(document, document->root, invalid_field, error);
    const char *name;
    json_t *value;
    json_object_foreach (settings->pool_values, name, value) {
        if (!read_pool(settings, document, name, error))
            return false;
    }
    return true;
}

void slurm_settings_free(struct slurm_settings *settings)
{
    for (struct slurm_pool *pool; (pool = vec_pop(&settings->pools));) {
        fields_free(POOL_FIELDS, pool);
        attributes_free(&pool->spec.attrs);
        free(pool->name);
        free(pool);
    }
    vec_free(&settings->pools);
    fields_free(FIELDS, settings);
}
