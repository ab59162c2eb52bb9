/* ci-farm hold, drain, quarantine, retire, resume and stop: operators' orders. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"

static const char *targets_of(const struct cli *cli)
{
    return cli->command == &STOP_COMMAND ? "a host's name" : "a device's id or a host's name";
}

/* Adds the path of the device or host that the word names. A number is a device. */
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
                     targets_of(cli));
}

/* All are looked up first, so that a mistake in the last leaves the first alone. */
static bool find_targets(struct cli *cli, struct strings *paths)
{
    const struct strings *words = &cli->arguments.words;
    if (!words->count || cli->arguments.has_command)
        return error_set(&cli->error, ERROR_INVALID, "give %s from '" PROGRAM " devices'",
                         targets_of(cli));
    json_t *fleet = cli_connect(cli) ? cli_get(cli, "/api/v1/hosts") : NULL;
    bool ok = fleet != NULL;
    for (size_t i = 0; ok && i < words->count; i++)
        ok = add_target(cli, fleet, words->items[i], paths);
    json_decref(fleet);
    return ok;
}

static int give_order(struct cli *cli)
{
    struct strings targets = {0};
    json_t *body = json_object();
    json_t *all = json_pack("{s:[]}", "devices");
    json_set_text(body, "note", cli->flags.note);
    json_set_text(body, "for", cli->flags.duration);
    bool ok = find_targets(cli, &targets);
    for (size_t i = 0; ok && i < targets.count; i++) {
        char *path = mem_printf("/api/v1/%s/%s", targets.items[i], cli->command->name);
        json_t *response = cli_call(cli, (struct client_request){"POST", path, .json = body});
        json_array_extend(json_object_get(all, "devices"), json_object_get(response, "devices"));
        ok = response != NULL;
        json_decref(response);
        free(path);
    }
    if (ok && cli->arguments.json)
        cli_print_json(cli, all);
    else if (ok)
        device_view_print_list(all);
    json_decref(all);
    json_decref(body);
    strings_free(&targets);
    return ok ? EXIT_PASSED : COMMAND_FAILED;
}

#define NOTE_FLAG                                                                                  \
    "note", FIELD_TEXT, FLAG(note), .argument = "TEXT", .help = "why, for others to read"

static const struct field ORDER_FLAGS[] = {{NOTE_FLAG}, {0}};
static const struct field HOLD_FLAGS[] = {
    {NOTE_FLAG},
    {"for", FIELD_TEXT, FLAG(duration), .argument = "DURATION", .help = "default 1h"},
    {0},
};

#define ORDER_COMMAND(name, summary, description, flags)                                           \
    {                                                                                              \
        name, summary,                                                                             \
            {PROGRAM " " name, "DEVICE|HOST... [OPTIONS]",                                         \
             description "\nA number is a device's id; host=NAME is always a host.", flags,        \
             .takes_json = true},                                                                  \
            -1, give_order                                                                         \
    }

const struct command HOLD_COMMAND = ORDER_COMMAND(
    "hold", "keep a device for debugging",
    "Lets the running job finish, then keeps jobs and canaries off for a time.", HOLD_FLAGS);
const struct command DRAIN_COMMAND = ORDER_COMMAND(
    "drain", "give a device no new jobs",
    "Lets the running job finish, and starts no other until '" PROGRAM " resume'.", ORDER_FLAGS);
const struct command QUARANTINE_COMMAND = ORDER_COMMAND(
    "quarantine", "take a bad device out of service",
    "Queues the running job again, and starts no other until '" PROGRAM " resume'.", ORDER_FLAGS);
const struct command RETIRE_COMMAND = ORDER_COMMAND(
    "retire", "remove a device from future runs",
    "Runs no longer count the device or wait for it. Its history stays.", ORDER_FLAGS);
const struct command RESUME_COMMAND = ORDER_COMMAND(
    "resume", "put a device back in service",
    "Lifts any order, and has the device checked now. If it is still sick, it stays out.",
    ORDER_FLAGS);
const struct command STOP_COMMAND = {
    "stop",
    "have an agent finish its jobs and stop",
    {PROGRAM " stop", "HOST...",
     "Has each host's agent take no new job, and exit once its jobs are done. Its next\n"
     "start takes jobs as usual; to keep them off, use '" PROGRAM " drain'.",
     .takes_json = true},
    -1,
    give_order,
};
