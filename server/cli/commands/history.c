/* ci-farm history prints one test's past results, and ci-farm tests lists tests. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/protocol/result.h"
#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/views/cells.h"
#include "server/cli/views/safe_print.h"

#define STATUSES_SHOWN 20
#define MESSAGE_WIDTH 60

static void add_drift(struct table *table, const json_t *json)
{
    const json_t *drift = json_object_get(json, "drift");
    if (drift)
        table_add(table, STYLE_PLAIN, "%.3g", json_number_value(drift));
    else
        table_add(table, STYLE_DIM, "-");
}

/* Adds a cell with one character for each result, oldest first, as test runners print them. */
static void add_status_characters(struct table *table, const json_t *statuses)
{
    struct buffer strip = {0};
    size_t count = json_array_size(statuses);
    for (size_t i = count < STATUSES_SHOWN ? count : STATUSES_SHOWN; i-- > 0;) {
        const char *status = json_string_value(json_array_get(statuses, i));
        buffer_add_char(&strip, "?.FCs~"[text_index(TEST_STATUS_NAMES, status) + 1]);
    }
    table_add(table, STYLE_PLAIN, "%s", buffer_text(&strip));
    buffer_free(&strip);
}

static void print_devices(const json_t *devices)
{
    struct table table = {"DEVICE|HOST|OLD TO NEW|>PASS|>FAIL|>SKIP|>FLAKES|>MEDIAN|>DRIFT"};
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *summary = json_array_get(devices, i);
        const json_t *device = json_object_get(summary, "device");
        struct counts counts = counts_from_json(json_object_get(summary, "counts"));
        const int64_t columns[] = {counts.passed, counts.failed + counts.crashed, counts.skipped,
                                   json_get_int(summary, "flakes")};
        cell_add_device(&table, device);
        cell_add_host(&table, device);
        add_status_characters(&table, json_object_get(summary, "statuses"));
        for (size_t j = 0; j < ARRAY_SIZE(columns); j++)
            table_add(&table, columns[j] ? STYLE_PLAIN : STYLE_DIM, "%" PRId64, columns[j]);
        cell_add_duration(&table, summary, "median_microseconds");
        add_drift(&table, summary);
    }
    table_print(&table);
}

static void print_results(const json_t *results)
{
    struct table table = {">RUN|BRANCH|COMMIT|DEVICE|DRIVER|RESULT|>TIME|>DRIFT|MESSAGE"};
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        const json_t *device = json_object_get(result, "device");
        const char *message = json_get_text_or(result, "message", "");
        cell_add_int(&table, result, "run");
        cell_add_text(&table, result, "branch");
        table_add(&table, STYLE_PLAIN, "%.10s%s", json_get_text_or(result, "commit", "-"),
                  json_get_bool(result, "dirty") ? " (modified)" : "");
        table_add(&table, STYLE_PLAIN, "#%" PRId64, json_get_int(device, "id"));
        cell_add_text(&table, json_object_get(device, "attrs"), "driver");
        cell_add_status(&table, result);
        cell_add_duration(&table, result, "microseconds");
        add_drift(&table, result);
        table_add(&table, STYLE_DIM, "%.*s", (int)text_truncated_length(message, MESSAGE_WIDTH),
                  message);
    }
    table_print(&table);
}

static void print_history(const json_t *page)
{
    const json_t *test = json_object_get(page, "test");
    safe_print_line(stdout, "%s (%s, suite %s)", json_get_text_or(test, "name", ""),
                    json_get_text_or(test, "project", ""), json_get_text_or(test, "suite", ""));
    putchar('\n');
    if (!json_array_size(json_object_get(page, "results"))) {
        puts("No results match.");
        return;
    }
    print_devices(json_object_get(page, "devices"));
    puts("");
    print_results(json_object_get(page, "results"));
    query_print_next_page(page);
}

/*
 * Searches for tests with one query parameter, and stops after finding two. Returns NULL on error.
 */
static json_t *find_tests(struct cli *cli, const char *parameter)
{
    json_t *tests = json_array();
    int64_t cursor = 0;
    do {
        struct buffer path = {0};
        buffer_add(&path, "/api/v1/tests?limit=2");
        client_add_query(&path, parameter, cli->arguments.positional.items[0]);
        client_add_query(&path, "project", cli->flags.project);
        client_add_query(&path, "suite", cli->flags.suite);
        query_add_number(&path, "cursor", cursor);
        json_t *page = query_get(cli, &path);
        if (!page) {
            json_decref(tests);
            return NULL;
        }
        json_array_extend(tests, json_object_get(page, "tests"));
        cursor = json_get_int(page, "next");
        json_decref(page);
    } while (cursor && json_array_size(tests) < 2);
    return tests;
}

/*
 * Finds the test by its full name, or else by a part of the name that no other test has. Returns
 * its id, or 0 with cli->error set.
 */
static int64_t find_test(struct cli *cli)
{
    json_t *tests = find_tests(cli, "name");
    bool is_whole_name = json_array_size(tests) > 0;
    if (tests && !is_whole_name) {
        json_decref(tests);
        tests = find_tests(cli, "match");
    }
    int64_t id = json_array_size(tests) == 1 ? json_get_int(json_array_get(tests, 0), "id") : 0;
    char *word = text_printable(cli->arguments.positional.items[0]);
    if (tests && !id && json_array_size(tests))
        error_set(&cli->error, ERROR_INVALID,
                  "several tests are called '%.200s'; %s as '" PROGRAM " tests' lists them", word,
                  is_whole_name ? "add --project or --suite," : "give a whole name,");
    else if (tests && !id)
        error_set(&cli->error, ERROR_INVALID,
                  "no test is called '%.200s'; see '" PROGRAM " tests' for their names", word);
    free(word);
    json_decref(tests);
    return id;
}

static int run_history(struct cli *cli)
{
    int64_t id = cli_connect(cli) ? find_test(cli) : 0;
    if (!id)
        return COMMAND_FAILED;
    struct buffer path = {0};
    buffer_printf(&path, "/api/v1/tests/%" PRId64 "/history", id);
    query_add_number(&path, "device", cli->flags.device);
    return cli_print_response(cli, query_get_page(cli, &path, "results"), print_history);
}

static void print_tests(const json_t *page)
{
    const json_t *tests = json_object_get(page, "tests"), *first = json_array_get(tests, 0);
    bool flaky = json_object_get(first, "flakes"), slow = json_object_get(first, "microseconds");
    struct table table = {flaky  ? ">FLAKES|LAST|PROJECT|SUITE|TEST"
                          : slow ? ">TIME|DEVICE|PROJECT|SUITE|TEST"
                                 : "PROJECT|SUITE|TEST"};
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        if (flaky) {
            cell_add_int(&table, test, "flakes");
            cell_add_time(&table, test, "last_at");
        } else if (slow) {
            cell_add_duration(&table, test, "microseconds");
            cell_add_device(&table, json_object_get(test, "device"));
        }
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(test, "project", ""));
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(test, "suite", ""));
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(test, "name", ""));
    }
    cells_print(&table, "No tests match.");
    query_print_next_page(page);
}

static void print_flakiest(const json_t *page)
{
    if (json_array_size(json_object_get(page, "tests")))
        print_tests(page);
    else
        puts("No test has flaked in that period; --days N sets it.");
}

static int run_tests(struct cli *cli)
{
    const struct flags *flags = &cli->flags;
    size_t words = cli->arguments.positional.count ? 1 : 0;
    if (!options_expect_positional(&cli->command->syntax, &cli->arguments, words, &cli->error))
        return COMMAND_FAILED;
    if (words + flags->flakiest + flags->slowest > 1) {
        error_set(&cli->error, ERROR_INVALID,
                  "a pattern, --flakiest and --slowest do not go together; give one of them");
        return COMMAND_FAILED;
    }
    struct buffer path = {0};
    buffer_printf(&path, "/api/v1/tests%s",
                  flags->flakiest  ? "/flakiest"
                  : flags->slowest ? "/slowest"
                                   : "");
    client_add_query(&path, "match", words ? cli->arguments.positional.items[0] : NULL);
    return cli_print_response(cli, query_get_page(cli, &path, "tests"),
                              flags->flakiest ? print_flakiest : print_tests);
}

static const struct field HISTORY_FLAGS[] = {
    NAME_FILTER(project),
    NAME_FILTER(suite),
    NAME_FILTER(branch),
    {"device", FIELD_INT, FLAG(device), 1, INT64_MAX, .argument = "ID", .help = "only this device"},
    PAGE_FLAGS,
    {0},
};

const struct command HISTORY_COMMAND = {
    "history",
    "print a test's results by device",
    {PROGRAM " history", "TEST [OPTIONS]",
     "Prints a test's latest results, with a summary for each device. TEST is its name,\n"
     "or a unique part of it. The column OLD TO NEW has one character for each result:\n"
     "'.' passed, 'F' failed, 'C' crashed, 's' skipped and '~' flaky. DRIFT is the\n"
     "largest numerical error that a failed comparison reported.",
     HISTORY_FLAGS, .takes_json = true},
    1,
    run_history,
};

static const struct field TESTS_FLAGS[] = {
    {"flakiest", FIELD_FLAG, FLAG(flakiest), .help = "list the tests that were flaky most often"},
    {"slowest", FIELD_FLAG, FLAG(slowest),
     .help = "list the slowest tests of each suite's latest run"},
    NAME_FILTER(project),
    NAME_FILTER(suite),
    {"days", FIELD_INT, FLAG(days), 1, 10000, .argument = "N",
     .help = "count the flakes of the last N days; default 30"},
    PAGE_FLAGS,
    {0},
};

const struct command TESTS_COMMAND = {
    "tests",
    "list tests by name, or the flakiest or slowest",
    {PROGRAM " tests", "[PATTERN] [OPTIONS]\n--flakiest|--slowest [OPTIONS]",
     "Lists the tests whose names contain PATTERN. If PATTERN has the wildcards * or ?,\n"
     "it must match the whole name.",
     TESTS_FLAGS, .takes_json = true},
    -1,
    run_tests,
};
