/*
 * ci-farm hold, drain, quarantine, retire and resume set a device's or a host's admin state.
 * ci-farm stop makes an agent exit.
 */
#include <inttypes.h>

#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/views/device_view.h"

static const char *describe_targets(const struct cli *cli)
{
    return cli->command == &STOP_COMMAND ? "a host's name" : "a device's id or a host's name";
}

/* Adds the API path of the device or host that an argument names. A number is a device id. */
static bool add_target(struct cli *cli, const json_t *fleet, const char *word,
                       struct strings *paths)
{
    int64_t id;
    if (cli->command != &STOP_COMMAND && text_to_int(word, &id)) {
        strings_take(paths, mem_printf("devices/%" PRId64, id));
        return (id >= 1 && id <= json_get_int(fleet, "device_count")) ||
               error_set(&cli->error, ERROR_NOT_FOUND,
                         "there is no device %s; see '" PROGRAM " devices'", word);
    }
    const json_t *hosts = json_object_get(fleet, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        const char *name = json_get_text(host, "name");
        if (text_equal(name, word) ||
            (text_starts_with(word, "host=") && text_equal(name, word + 5))) {
            strings_take(paths, mem_printf("hosts/%" PRId64, json_get_int(host, "id")));
            return true;
        }
    }
    return error_set(&cli->error, ERROR_NOT_FOUND,
                     "there is no host '%s'; give %s from '" PROGRAM " devices'", word,
                     describe_targets(cli));
}

/* Resolves all targets before changing any, so that a mistake in one of them changes nothing. */
static bool find_targets(struct cli *cli, struct strings *paths)
{
    const struct strings *words = &cli->arguments.positional;
    if (!words->count || cli->arguments.has_command)
        return error_set(&cli->error, ERROR_INVALID, "give %s from '" PROGRAM " devices'",
                         describe_targets(cli));
    json_t *fleet = cli_connect(cli) ? cli_get(cli, "/api/v1/hosts") : NULL;
    bool ok = fleet != NULL;
    for (size_t i = 0; ok && i < words->count; i++)
        ok = add_target(cli, fleet, words->items[i], paths);
    json_decref(fleet);
    return ok;
}

static int set_admin_state(struct cli *cli)
{
    struct strings targets = {0};
    json_t *body = json_object();
    json_t *all = json_pack("{s:[]}", "devices");
    json_set_text(body, "note", cli->flags.note);
    json_set_text(body, "for", cli->flags.duration);
    bool ok = find_targets(cli, &targets);
    for (size_t i = 0; ok && i < targets.count; i++) {
        json_t *response =
            cli_send(cli, "POST", body, "/api/v1/%s/%s", targets.items[i], cli->command->name);
        json_array_extend(json_object_get(all, "devices"), json_object_get(response, "devices"));
        ok = response != NULL;
        json_decref(response);
    }
    int status = cli_print_response(cli, ok ? json_incref(all) : NULL, device_view_print_list);
    json_decref(all);
    json_decref(body);
    strings_free(&targets);
    return status;
}

#define NOTE_FLAG                                                                                  \
    "note", FIELD_TEXT, FLAG(note), .argument = "TEXT", .help = "the reason, shown to other users"

static const struct field ADMIN_FLAGS[] = {{NOTE_FLAG}, {0}};
static const struct field HOLD_FLAGS[] = {
    {NOTE_FLAG},
    {"for", FIELD_TEXT, FLAG(duration), .argument = "DURATION",
     .help = "how long the hold lasts; default 1h"},
    {0},
};

#define ADMIN_COMMAND(name, summary, description, flags)                                           \
    {                                                                                              \
        name, summary,                                                                             \
            {PROGRAM " " name, "DEVICE|HOST... [OPTIONS]",                                         \
             description "\nA number is a device's id; host=NAME is always a host.", flags,        \
             .takes_json = true},                                                                  \
            -1, set_admin_state                                                                    \
    }

const struct command HOLD_COMMAND = ADMIN_COMMAND(
    "hold", "reserve a device for debugging",
    "Lets the running job finish, then runs no jobs or health checks for a set time.", HOLD_FLAGS);
const struct command DRAIN_COMMAND = ADMIN_COMMAND(
    "drain", "give a device no new jobs",
    "Lets the running job finish, and starts no other until '" PROGRAM " resume'.", ADMIN_FLAGS);
const struct command QUARANTINE_COMMAND = ADMIN_COMMAND(
    "quarantine", "take a bad device out of service",
    "Queues the running job again, and starts no other until '" PROGRAM " resume'.", ADMIN_FLAGS);
const struct command RETIRE_COMMAND = ADMIN_COMMAND(
    "retire", "remove a device from future runs",
    "Runs stop using the device and stop waiting for it. Its history is kept.", ADMIN_FLAGS);
const struct command RESUME_COMMAND = ADMIN_COMMAND(
    "resume", "put a device back in service",
    "Ends a hold, drain, quarantine or retirement, and runs a health check. A device\n"
    "that fails the check stays quarantined.",
    ADMIN_FLAGS);
const struct command STOP_COMMAND = {
    "stop",
    "make an agent finish its jobs and exit",
    {PROGRAM " stop", "HOST...",
     "Makes each host's agent take no new jobs, and exit when its jobs are done. It\n"
     "takes jobs again when it restarts; to prevent that, use '" PROGRAM " drain'.",
     .takes_json = true},
    -1,
    set_admin_state,
};
