/* ci-farm compare lists the tests whose results differ between devices or runs. */
#include <inttypes.h>

#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/views/cells.h"

/* More columns than this do not fit a terminal, so each row then lists its devices by status. */
#define COLUMNS_SHOWN 8
#define DEVICES_NAMED 3

static bool spans_runs(const json_t *columns)
{
    for (size_t i = 1; i < json_array_size(columns); i++) {
        if (json_get_int(json_array_get(columns, i), "run") !=
            json_get_int(json_array_get(columns, 0), "run"))
            return true;
    }
    return false;
}

/* Appends "#3" for device 3, or "12:#3" for device 3 in run 12. */
static void add_column_name(struct buffer *out, const json_t *columns, size_t index, bool with_run)
{
    const json_t *column = json_array_get(columns, index);
    if (with_run)
        buffer_printf(out, "%" PRId64 ":", json_get_int(column, "run"));
    buffer_printf(out, "#%" PRId64, json_get_int(json_object_get(column, "device"), "id"));
}

static void print_legend(const json_t *columns, bool with_run)
{
    struct table table = {"COLUMN|DEVICE|HOST|DRIVER|>RUN|COMMIT"};
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *device = json_object_get(json_array_get(columns, i), "device");
        const json_t *attrs = json_object_get(device, "attrs");
        const json_t *jobs = json_object_get(json_array_get(columns, i), "jobs");
        const json_t *first = json_array_get(jobs, 0);
        bool several = false;
        for (size_t j = 1; j < json_array_size(jobs); j++)
            several |= json_get_int(json_array_get(jobs, j), "run") != json_get_int(first, "run");
        struct buffer name = {0};
        add_column_name(&name, columns, i, with_run);
        table_add(&table, STYLE_PLAIN, "%s", name.data);
        cell_add_device(&table, device);
        cell_add_text(&table, attrs, "host");
        cell_add_text(&table, attrs, "driver");
        table_add(&table, STYLE_PLAIN, "%" PRId64 "%s", json_get_int(first, "run"),
                  several ? " and others" : "");
        table_add(&table, STYLE_PLAIN, "%.10s",
                  several ? "-" : json_get_text_or(first, "commit", "-"));
        buffer_free(&name);
    }
    table_print(&table);
}

/* Adds a cell such as "failed: #4; passed: #1 #2 #3 and 9 more". */
static void add_by_status(struct table *table, const json_t *columns, const json_t *cells,
                          bool with_run)
{
    static const char *const statuses[] = {"failed",  "crashed", "flaky",
                                           "skipped", "absent",  "passed"};
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
        size_t count = 0;
        for (size_t j = 0; j < json_array_size(cells); j++) {
            if (!text_equal(json_get_text(json_array_get(cells, j), "status"), statuses[i]))
                continue;
            if (!count)
                buffer_printf(&text, "%s%s:", text.length ? "; " : "", statuses[i]);
            if (count++ < DEVICES_NAMED) {
                buffer_add_char(&text, ' ');
                add_column_name(&text, columns, j, with_run);
            }
        }
        if (count > DEVICES_NAMED)
            buffer_printf(&text, " and %zu more", count - DEVICES_NAMED);
    }
    table_add(table, STYLE_PLAIN, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void print_rows(const json_t *columns, const json_t *rows, bool with_run)
{
    size_t count = json_array_size(columns);
    struct buffer headings = {0};
    buffer_add(&headings, count > COLUMNS_SHOWN ? "SUITE|TEST|RESULTS" : "SUITE|TEST");
    for (size_t i = 0; count <= COLUMNS_SHOWN && i < count; i++) {
        buffer_add_char(&headings, '|');
        add_column_name(&headings, columns, i, with_run);
    }
    struct table table = {headings.data};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *cells = json_object_get(row, "cells");
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(row, "suite", ""));
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(row, "name", ""));
        if (count > COLUMNS_SHOWN)
            add_by_status(&table, columns, cells, with_run);
        for (size_t j = 0; count <= COLUMNS_SHOWN && j < count; j++)
            cell_add_status(&table, json_array_get(cells, j));
    }
    table_print(&table);
    buffer_free(&headings);
}

static void print_comparison(const json_t *page)
{
    const json_t *columns = json_object_get(page, "columns"), *rows = json_object_get(page, "rows");
    size_t count = json_array_size(columns);
    bool with_run = spans_runs(columns);
    if (count && count <= COLUMNS_SHOWN) {
        print_legend(columns, with_run);
        puts("");
    }
    if (json_array_size(rows))
        print_rows(columns, rows, with_run);
    else
        puts(count > 1 ? "No test differs." : "There are not two sets of results to compare.");
    query_print_next_page(page);
}

static int run_compare(struct cli *cli)
{
    const struct strings *words = &cli->arguments.positional;
    const char *devices = cli->flags.devices;
    int64_t ids[2] = {0};
    bool ok = !cli->arguments.has_command && words->count <= (devices ? 1U : 2U) &&
              (devices || words->count);
    for (size_t i = 0; ok && i < words->count; i++)
        ok = text_to_int(words->items[i], &ids[i]) && ids[i] > 0;
    if (!ok) {
        error_set(&cli->error, ERROR_INVALID,
                  "that names nothing to compare; give one run's id, two runs' ids, or --devices "
                  "A,B");
        return COMMAND_FAILED;
    }
    struct buffer path = {0};
    if (devices) {
        buffer_add(&path, "/api/v1/compare");
        client_add_query(&path, "devices", devices);
        query_add_number(&path, "run", ids[0]);
    } else if (ids[1]) {
        buffer_printf(&path, "/api/v1/compare?runs=%" PRId64 ",%" PRId64, ids[0], ids[1]);
    } else {
        buffer_printf(&path, "/api/v1/runs/%" PRId64 "/table", ids[0]);
    }
    query_add_number(&path, "differing", !cli->flags.all_rows);
    return cli_print_response(cli, query_get_page(cli, &path, "rows"), print_comparison);
}

static const struct field COMPARE_FLAGS[] = {
    {"devices", FIELD_TEXT, FLAG(devices), .argument = "A,B",
     .help = "compare two devices, in RUN or in their latest runs"},
    {"all", FIELD_FLAG, FLAG(all_rows), .help = "also list the tests that do not differ"},
    NAME_FILTER(project),
    NAME_FILTER(suite),
    PAGE_FLAGS,
    {0},
};

const struct command COMPARE_COMMAND = {
    "compare",
    "list the tests that differ between devices or runs",
    {PROGRAM " compare", "RUN [OPTIONS]\nRUN RUN [OPTIONS]\n--devices A,B [RUN] [OPTIONS]",
     "Lists the tests whose results differ: between the devices of one run, between\n"
     "two runs on each kind of device, or between two devices.",
     COMPARE_FLAGS, .takes_json = true},
    -1,
    run_compare,
};
