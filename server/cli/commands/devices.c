/* ci-farm devices lists the devices, and ci-farm rates prints their pass rates. */
#include <inttypes.h>

#include "common/protocol/device.h"
#include "common/protocol/result.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/views/cells.h"
#include "server/cli/views/device_view.h"

static void add_rate(struct table *table, const struct counts *counts)
{
    int64_t total = counts->passed + counts->failed + counts->crashed;
    if (!total) {
        table_add(table, STYLE_DIM, "no data");
        return;
    }
    /* The rate is rounded down, so that any failure gives less than 100%. */
    int64_t tenths = counts->passed * 1000 / total;
    table_add(table, counts->passed == total ? STYLE_GOOD : STYLE_BAD, "%" PRId64 ".%" PRId64 "%%",
              tenths / 10, tenths % 10);
}

static void print_rates(const json_t *response)
{
    const json_t *rates = json_object_get(response, "rates");
    struct table table = {">ID|HOST|TYPE|MODEL|>RATE|>PASSED|>FAILED|>CRASHED|>SKIPPED|>FLAKY"};
    for (size_t i = 0; i < json_array_size(rates); i++) {
        const json_t *device = json_object_get(json_array_get(rates, i), "device");
        const json_t *attrs = json_object_get(device, "attrs");
        struct counts counts =
            counts_from_json(json_object_get(json_array_get(rates, i), "counts"));
        const int64_t columns[] = {counts.passed, counts.failed, counts.crashed, counts.skipped,
                                   counts.flaky};
        cell_add_int(&table, device, "id");
        cell_add_host(&table, device);
        cell_add_text(&table, attrs, "type");
        table_add(&table, STYLE_PLAIN, "%s", device_name(attrs));
        add_rate(&table, &counts);
        for (size_t j = 0; j < ARRAY_SIZE(columns); j++)
            table_add(&table, columns[j] ? STYLE_PLAIN : STYLE_DIM, "%" PRId64, columns[j]);
    }
    cells_print(&table, "No results match.");
}

static int run_devices(struct cli *cli)
{
    int64_t id;
    size_t words = cli->arguments.positional.count ? 1 : 0;
    if (!options_expect_positional(&cli->command->syntax, &cli->arguments, words, &cli->error) ||
        (words && !cli_parse_id(cli, "device", &id)) || !cli_connect(cli))
        return COMMAND_FAILED;
    if (!words)
        return cli_print_response(cli, cli_get_devices(cli), device_view_print_list);
    return cli_print_response(cli, cli_get(cli, "/api/v1/devices/%" PRId64, id), device_view_print);
}

static int run_rates(struct cli *cli)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/rates");
    query_add_number(&path, "days", cli->flags.days);
    client_add_query(&path, "project", cli->flags.project);
    client_add_query(&path, "suite", cli->flags.suite);
    client_add_query(&path, "branch", cli->flags.branch);
    if (!cli->flags.csv)
        return cli_print_response(cli, query_get(cli, &path), print_rates);
    client_add_query(&path, "format", "csv");
    int status = query_download(cli, path.data, "csv");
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
    NAME_FILTER(project),
    NAME_FILTER(suite),
    NAME_FILTER(branch),
    {"days", FIELD_INT, FLAG(days), 1, 10000, .argument = "N",
     .help = "only the last N days in UTC, today included"},
    {"csv", FIELD_FLAG, FLAG(csv), .help = "print CSV"},
    {0},
};

const struct command RATES_COMMAND = {
    "rates",
    "print each device's pass rate",
    {PROGRAM " rates", "[OPTIONS]",
     "Prints each device's pass rate: passed / (passed + failed + crashed) tests.", RATES_FLAGS,
     .takes_json = true},
    0,
    run_rates,
};
