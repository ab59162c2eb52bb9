#include "server/projects/project_settings.h"

#include <stdlib.h>
#include <string.h>

#include "common/client/client.h"
#include "common/client/web_url.h"
#include "common/git/git_command.h"
#include "common/jobfile/job_file_names.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define SCHEDULE_LIMIT 100
#define SHORTEST_POLL (SECOND / 10)

#define SETTING(member) .offset = offsetof(struct project_settings, member)
static const struct field FIELDS[] = {
    {"git_url", FIELD_TEXT, SETTING(git_url)},
    {"job_file", FIELD_TEXT, SETTING(job_file)},
    {"poll", FIELD_DURATION, SETTING(poll), .min = 0, .max = 30 * DAY},
    {"branches", FIELD_LIST, SETTING(branches)},
    {"schedules", FIELD_VALUE, SETTING(schedule_values)},
    {"cancel_older", FIELD_FLAG, SETTING(cancel_older)},
    {"weight", FIELD_INT, SETTING(weight), .min = 1, .max = 1000},
    {"announce_devices", FIELD_FLAG, SETTING(announce_devices)},
    {"forge", FIELD_TEXT, SETTING(forge_name)},
    {"api_url", FIELD_TEXT, SETTING(api_url)},
    {"repository", FIELD_TEXT, SETTING(repository)},
    {0},
};

static const struct field SCHEDULE_FIELDS[] = {
    {"cron", FIELD_TEXT, offsetof(struct schedule, when)},
    {"branch", FIELD_TEXT, offsetof(struct schedule, branch)},
    {"suites", FIELD_LIST, offsetof(struct schedule, suites)},
    {0},
};

static const struct document NO_FILE;

/* Parses a schedule that is written on one line: the time, the branch, and then any suites. */
static void split_schedule(struct schedule *schedule, const char *line)
{
    struct strings words = {0};
    struct buffer when = {0};
    strings_split_words(&words, line);
    size_t time_words = words.count && *words.items[0] == '@' ? 1 : CRON_PARTS;
    for (size_t i = 0; i < words.count; i++) {
        if (i < time_words) {
            buffer_separate(&when, " ");
            buffer_add(&when, words.items[i]);
        } else if (i == time_words) {
            schedule->branch = mem_strdup(words.items[i]);
        } else {
            strings_add(&schedule->suites, words.items[i]);
        }
    }
    schedule->when = buffer_take(&when);
    strings_free(&words);
}

static bool read_schedule(struct project_settings *settings, const json_t *value,
                          struct error *error)
{
    struct schedule *schedule = mem_alloc(sizeof(*schedule));
    vec_push(&settings->schedules, schedule);
    if (json_is_string(value))
        split_schedule(schedule, json_string_value(value));
    else if (!fields_read(SCHEDULE_FIELDS, &NO_FILE, value, schedule, error))
        return false;
    return cron_parse(&schedule->cron, schedule->when ? schedule->when : "", error) &&
           (branch_is_valid(schedule->branch) ||
            error_set(error, ERROR_INVALID,
                      "no branch follows the time; write it like '0 3 * * * main'"));
}

static bool check_schedules(struct project_settings *settings, struct error *error)
{
    const json_t *values = settings->schedule_values;
    size_t count = json_is_array(values) ? json_array_size(values) : values != NULL;
    if (count > SCHEDULE_LIMIT)
        return error_set(error, ERROR_INVALID, "there are too many; give up to %d", SCHEDULE_LIMIT);
    for (size_t i = 0; i < count; i++) {
        if (!read_schedule(settings, json_is_array(values) ? json_array_get(values, i) : values,
                           error))
            return false;
    }
    return !count || settings->git_url ||
           error_set(error, ERROR_INVALID, "there is no repository to run; add a git URL");
}

static bool check_git_url(struct project_settings *settings, struct error *error)
{
    return !settings->git_url || remote_parse(&settings->remote, settings->git_url, error);
}

static bool check_job_file(struct project_settings *settings, struct error *error)
{
    const char *path = settings->job_file ? settings->job_file : DEFAULT_JOB_FILE;
    while (text_starts_with(path, "./"))
        path += 2;
    char *clean = text_printable(path);
    bool ok =
        *path && text_equal(clean, path) && path_stays_inside(path) && !text_ends_with(path, "/");
    free(settings->job_file);
    settings->job_file = clean;
    return ok || error_set(error, ERROR_INVALID,
                           "'%s' is no file in a repository; give a path from its top", clean);
}

static bool check_poll(struct project_settings *settings, struct error *error)
{
    return !settings->poll || settings->poll >= SHORTEST_POLL ||
           error_set(error, ERROR_INVALID, "that is too often; give %s or more, or 0 for never",
                     units_duration(SHORTEST_POLL).text);
}

static bool check_forge(struct project_settings *settings, struct error *error)
{
    const struct remote *remote = &settings->remote;
    const struct forge *forge = settings->forge_name
                                    ? forge_find(text_lower(settings->forge_name), error)
                                    : forge_of_remote(remote);
    if (!forge && !settings->forge_name && (settings->api_url || settings->repository))
        return error_set(error, ERROR_INVALID,
                         "the git URL does not identify the forge; give github, gitlab or gitea");
    if (!forge)
        return !settings->forge_name;
    settings->forge = forge;
    if (remote->host && !settings->api_url)
        settings->api_url = forge_guess_api_url(forge, remote);
    if (remote->host && !settings->repository)
        settings->repository = forge_guess_repository(forge, remote);
    return (settings->api_url && settings->repository) ||
           error_set(error, ERROR_INVALID,
                     "the git URL does not locate the forge; give its API URL and repository");
}

static bool check_api_url(struct project_settings *settings, struct error *error)
{
    return !settings->api_url || web_url_check_base(settings->api_url, error);
}

static bool check_repository(struct project_settings *settings, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+/";
    const char *name = settings->repository;
    if (!name)
        return true;
    const char *slash = strchr(name, '/');
    bool has_parts = settings->forge->has_subgroups || (slash && slash == strrchr(name, '/'));
    return (has_parts && *name && !name[strspn(name, allowed)] && path_stays_inside(name) &&
            !text_ends_with(name, "/")) ||
           error_set(error, ERROR_INVALID, "'%s' is no repository; write it like OWNER/NAME", name);
}

bool project_settings_read(struct project_settings *settings, const json_t *settings_json,
                           struct error *error)
{
    static const struct {
        const char *key;
        bool (*check)(struct project_settings *, struct error *);
    } checks[] = {
        {"git_url", check_git_url},       {"job_file", check_job_file}, {"poll", check_poll},
        {"schedules", check_schedules},   {"forge", check_forge},       {"api_url", check_api_url},
        {"repository", check_repository},
    };

    *settings = (struct project_settings){.poll = MINUTE, .weight = 1};
    bool ok = fields_read(FIELDS, &NO_FILE, settings_json, settings, error);
    for (size_t i = 0; ok && i < ARRAY_SIZE(checks); i++)
        ok = checks[i].check(settings, error) || error_prefix(error, "%s", checks[i].key);
    if (!ok)
        project_settings_free(settings);
    return ok;
}

json_t *project_settings_to_json(const struct project_settings *settings, int64_t now)
{
    json_t *json = json_object();
    json_set_int(json, "weight", settings->weight);
    json_set_bool(json, "announce_devices", settings->announce_devices);
    if (!settings->git_url)
        return json;
    json_set_text(json, "git_url", settings->git_url);
    json_set_text(json, "job_file", settings->job_file);
    json_set_int(json, "poll_ms", settings->poll);
    json_set_strings(json, "branches", &settings->branches);
    json_set_bool(json, "cancel_older", settings->cancel_older);
    json_set_text(json, "forge", settings->forge ? settings->forge->name : NULL);
    json_set_text(json, "api_url", settings->api_url);
    json_set_text(json, "repository", settings->repository);
    json_t *schedules = json_array();
    for (size_t i = 0; i < settings->schedules.count; i++) {
        const struct schedule *schedule = settings->schedules.items[i];
        json_t *entry = json_pack("{s:s,s:s}", "cron", schedule->when, "branch", schedule->branch);
        json_set_strings(entry, "suites", &schedule->suites);
        json_set_int(entry, "next_at", cron_next(&schedule->cron, now));
        json_array_append_new(schedules, entry);
    }
    json_object_set_new(json, "schedules", schedules);
    return json;
}

void project_settings_free(struct project_settings *settings)
{
    for (struct schedule *schedule; (schedule = vec_pop(&settings->schedules));) {
        fields_free(SCHEDULE_FIELDS, schedule);
        free(schedule);
    }
    vec_free(&settings->schedules);
    remote_free(&settings->remote);
    fields_free(FIELDS, settings);
    *settings = (struct project_settings){.weight = 1};
}

static bool check_credential(const struct project_settings *settings, struct buffer *value,
                             struct error *error)
{
    enum git_transport transport = settings->remote.transport;
    if (git_credential_is_key(value->data)) {
        buffer_add_char(value, '\n'); /* ssh refuses a key that has no final newline */
        return transport != GIT_HTTP ||
               error_set(error, ERROR_INVALID,
                         "an SSH key cannot open an HTTP URL; give a token, or an SSH URL");
    }
    if (transport == GIT_SSH)
        return error_set(error, ERROR_INVALID,
                         "an SSH URL needs a private key; give one that starts with -----BEGIN");
    return !strchr(value->data, '\n') ||
           error_set(error, ERROR_INVALID,
                     "it has several lines; give a token, USER:PASSWORD or an SSH private key");
}

static bool check_encrypted(const struct project_settings *settings, const char *name,
                            struct buffer *value, struct error *error)
{
    if (!value->length)
        return error_set(error, ERROR_INVALID, "it is empty; give some text, or null to remove it");
    if (text_equal(name, SETTING_CREDENTIAL))
        return check_credential(settings, value, error);
    if (text_equal(name, SETTING_ANNOUNCE_URL))
        return web_url_check(value->data, error);
    if (!client_check_token(value->data, error))
        return error_set(error, ERROR_INVALID, "it is not one word; copy the token alone");
    return settings->forge ||
           error_set(
               error, ERROR_INVALID,
               "the git URL does not identify a forge; add the forge: github, gitlab or gitea");
}

char *project_settings_normalize_encrypted(const struct project_settings *settings,
                                           const char *name, const char *value, struct error *error)
{
    value = text_skip_bom(value);
    char *trimmed = text_trimmed(value, strlen(value));
    struct buffer clean = {0};
    for (const char *at = trimmed; *at; at++) {
        if (*at != '\r')
            buffer_add_char(&clean, *at);
    }
    free(trimmed);
    if (check_encrypted(settings, name, &clean, error))
        return buffer_take(&clean);
    buffer_free(&clean);
    error_prefix(error, "%s", name);
    return NULL;
}
