/* ci-farm devices and rates. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/protocol/device.h"
#include "common/protocol/result.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"

static void add_identity(struct table *table, const json_t *device)
{
    table_add(table, STYLE_PLAIN, "%" PRId64, json_get_int(device, "id"));
    table_add(table, STYLE_PLAIN, "%s",
              json_get_text_or(json_object_get(device, "attrs"), "host", "-"));
}

static void print_reasons(const json_t *devices)
{
    struct buffer out = {0};
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const char *reason = json_get_text(device, "reason");
        int64_t until = json_get_int(json_object_get(device, "order"), "until");
        if (!reason)
            continue;
        buffer_printf(&out, "%sDevice %" PRId64 " is %s", out.length ? "" : "\n",
                      json_get_int(device, "id"), json_get_text_or(device, "state", "-"));
        if (until)
            buffer_printf(&out, " until %s", units_time(until).text);
        buffer_add(&out, ": ");
        style_add(&out, false, STYLE_PLAIN, reason);
        buffer_add(&out, "\n");
    }
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
}

void device_view_print_list(const json_t *response)
{
    const json_t *devices = json_object_get(response, "devices");
    if (!json_array_size(devices)) {
        puts("No agent has joined the farm yet; '" PROGRAM
             " add-host' prints the line that adds one.");
        return;
    }
    struct table table = {">ID|HOST|" DEVICE_HEADINGS "|STATE"};
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        const char *state = json_get_text_or(device, "state", "-");
        bool works = text_equal(state, "idle") || text_equal(state, "busy");
        add_identity(&table, device);
        device_add_cells(&table, json_object_get(device, "attrs"));
        table_add(&table, works ? STYLE_GOOD : STYLE_WARNING, "%s", state);
    }
    table_print(&table);
    print_reasons(devices);
    device_print_problems(json_object_get(response, "problems"));
}

static void device_view_print(const json_t *device)
{
    json_t *alone = json_pack("{s:[O]}", "devices", device);
    device_view_print_list(alone);
    json_decref(alone);

    struct table facts = {"ATTRIBUTE|VALUE"};
    const json_t *sets[] = {json_object_get(device, "attrs"), json_object_get(device, "readings")};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        const char *key;
        json_t *value;
        json_object_foreach ((json_t *)sets[i], key, value) {
            char *text = json_is_integer(value) && text_starts_with(key, "memory")
                             ? mem_strdup(units_size(json_integer_value(value)).text)
                             : attribute_text(sets[i], key);
            table_add(&facts, STYLE_PLAIN, "%s", key);
            table_add(&facts, STYLE_PLAIN, "%s", text ? text : "-");
            free(text);
        }
    }
    puts("");
    table_print(&facts);

    struct table history = {"WHEN|EVENT|WHY"};
    const json_t *events = json_object_get(device, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        table_add(&history, STYLE_DIM, "%s", units_time(json_get_int(event, "at")).text);
        table_add(&history, STYLE_PLAIN, "%s%s%s", json_get_text_or(event, "kind", "-"),
                  json_get_text(event, "by") ? " by " : "", json_get_text_or(event, "by", ""));
        table_add(&history, STYLE_PLAIN, "%s", json_get_text_or(event, "text", ""));
    }
    puts("");
    table_print(&history);
}

static void add_rate(struct table *table, const struct counts *counts)
{
    int64_t judged = counts->passed + counts->failed + counts->crashed;
    if (!judged) {
        table_add(table, STYLE_DIM, "no data");
        return;
    }
    /* Rounded down, so that only a clean record shows 100%. */
    int64_t tenths = counts->passed * 1000 / judged;
    table_add(table, counts->passed == judged ? STYLE_GOOD : STYLE_BAD, "%" PRId64 ".%" PRId64 "%%",
              tenths / 10, tenths % 10);
}

static void rates_print(const json_t *response)
{
    const json_t *rates = json_object_get(response, "rates");
    if (!json_array_size(rates)) {
        puts("No results match.");
        return;
    }
    struct table table = {">ID|HOST|TYPE|MODEL|>RATE|>PASSED|>FAILED|>CRASHED|>SKIPPED|>FLAKY"};
    for (size_t i = 0; i < json_array_size(rates); i++) {
        const json_t *device = json_object_get(json_array_get(rates, i), "device");
        const json_t *attrs = json_object_get(device, "attrs");
        struct counts counts =
            counts_from_json(json_object_get(json_array_get(rates, i), "counts"));
        const int64_t columns[] = {counts.passed, counts.failed, counts.crashed, counts.skipped,
                                   counts.flaky};
        add_identity(&table, device);
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(attrs, "type", "-"));
        table_add(&table, STYLE_PLAIN, "%s", device_name(attrs));
        add_rate(&table, &counts);
        for (size_t j = 0; j < ARRAY_SIZE(columns); j++)
            table_add(&table, columns[j] ? STYLE_PLAIN : STYLE_DIM, "%" PRId64, columns[j]);
    }
    table_print(&table);
}

static int report(struct cli *cli, const char *path, void (*print)(const json_t *response))
{
    return cli_print_response(cli, cli_connect(cli) ? cli_get(cli, "%s", path) : NULL, print);
}

static int run_devices(struct cli *cli)
{
    int64_t id;
    size_t words = cli->arguments.words.count ? 1 : 0;
    if (!options_expect_positional(&cli->command->syntax, &cli->arguments, words, &cli->error) ||
        (words && !cli_parse_id(cli, "device", &id)))
        return COMMAND_FAILED;
    if (!words)
        return cli_print_response(cli, cli_connect(cli) ? cli_get_devices(cli) : NULL, device_view_print_list);
    char *path = mem_printf("/api/v1/devices/%" PRId64, id);
    int status = report(cli, path, device_view_print);
    free(path);
    return status;
}

static int run_rates(struct cli *cli)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/rates");
    if (cli->flags.days)
        buffer_printf(&path, "?days=%" PRId64, cli->flags.days);
    client_add_query(&path, "project", cli->flags.project);
    client_add_query(&path, "suite", cli->flags.suite);
    client_add_query(&path, "branch", cli->flags.branch);
    client_add_query(&path, "format", cli->flags.csv ? "csv" : NULL);
    int status = cli->flags.csv ? query_download(cli, path.data, "csv")
                                : report(cli, path.data, rates_print);
    buffer_free(&path);
    return status;
}

const struct command DEVICES_COMMAND = {
    "devices",
    "list the farm's devices",
    {PROGRAM " devices", "[DEVICE] [--json]",
     "Lists every device that the farm knows, and any problem with a host's drivers.\n"
     "Given an id, shows that device's attributes, readings and history.",
     .takes_json = true},
    -1,
    run_devices,
};

static const struct field RATES_FLAGS[] = {
    {"project", FIELD_TEXT, FLAG(project), .argument = "NAME", .help = "only this project"},
    {"suite", FIELD_TEXT, FLAG(suite), .argument = "NAME", .help = "only this suite"},
    {"branch", FIELD_TEXT, FLAG(branch), .argument = "NAME", .help = "only this branch"},
    {"days", FIELD_INT, FLAG(days), 1, 10000, .argument = "N",
     .help = "only the last N days in UTC, today included"},
    {"csv", FIELD_FLAG, FLAG(csv), .help = "as CSV, for a spreadsheet"},
    {0},
};

const struct command RATES_COMMAND = {
    "rates",
    "print each device's pass rate",
    {PROGRAM " rates", "[OPTIONS]",
     "Prints passed / (passed + failed + crashed) over the tests of each device.", RATES_FLAGS,
     .takes_json = true},
    0,
    run_rates,
};
