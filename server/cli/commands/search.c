/* ci-farm search finds a failure across runs, and shows which device attributes go with it. */
#include <inttypes.h>
#include <string.h>

#include "common/triage/findings.h"
#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/query.h"
#include "server/cli/views/cells.h"
#include "server/cli/views/safe_print.h"

/* The breakdown covers only one page, so a large page is fetched and only its start is shown. */
#define MATCHES_READ 500
#define MATCHES_SHOWN 15
#define VALUES_SHOWN 4
/* Signatures are 63-bit hashes. A shorter number is more likely an error code to search for. */
#define SIGNATURE_DIGITS 12

static void print_matches(const json_t *matches)
{
    struct table table = {">RUN|>JOB|STARTED|SUITE|DEVICE|HOST|>FAILURES|FIRST"};
    size_t count = json_array_size(matches);
    for (size_t i = 0; i < count && i < MATCHES_SHOWN; i++) {
        const json_t *match = json_array_get(matches, i);
        const json_t *device = json_object_get(match, "device");
        cell_add_int(&table, match, "run");
        cell_add_int(&table, match, "job");
        cell_add_time(&table, match, "started_at");
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(match, "suite", ""));
        cell_add_device(&table, device);
        cell_add_host(&table, device);
        cell_add_int(&table, match, "failures");
        table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(match, "test", ""));
    }
    table_print(&table);
    if (count > MATCHES_SHOWN)
        printf("And %zu older jobs; --json lists them.\n", count - MATCHES_SHOWN);
}

/* Omits the attributes that have the same value on every device. */
static void print_breakdown(json_t *breakdown)
{
    struct table table = {"ATTRIBUTE|VALUE|>MATCHES|>OF JOBS"};
    const char *key;
    json_t *values;
    json_object_foreach (breakdown, key, values) {
        size_t count = json_array_size(values);
        for (size_t i = 0; count > 1 && i < count && i < VALUES_SHOWN; i++) {
            const json_t *entry = json_array_get(values, i);
            int64_t matches = json_get_int(entry, "matches");
            table_add(&table, STYLE_PLAIN, "%s", i ? "" : key);
            table_add(&table, STYLE_PLAIN, "%s", json_get_text_or(entry, "value", ""));
            table_add(&table, matches ? STYLE_BAD : STYLE_DIM, "%" PRId64, matches);
            if (json_object_get(entry, "jobs"))
                cell_add_int(&table, entry, "jobs");
            else
                table_add(&table, STYLE_DIM, "-");
        }
    }
    if (table.cells.count) {
        puts("");
        table_print(&table);
    }
}

static void print_only_on(const json_t *page)
{
    const json_t *devices = json_object_get(page, "devices");
    const json_t *alternatives = json_object_get(page, "or_only_on");
    struct buffer terms = {0};
    findings_format_terms(json_object_get(page, "only_on"), &terms);
    for (size_t i = 0; i < json_array_size(alternatives) && i < VALUES_SHOWN; i++) {
        buffer_add(&terms, i ? "; " : ", or equally ");
        findings_format_terms(json_array_get(alternatives, i), &terms);
    }
    if (terms.length) {
        int64_t failing = json_get_int(devices, "failing");
        putchar('\n');
        safe_print_line(stdout, "Seen on %" PRId64 " device%s and not on %" PRId64 ": only on %s",
                        failing, text_plural(failing), json_get_int(devices, "passing"),
                        terms.data);
    }
    buffer_free(&terms);
}

static void print_search(const json_t *page)
{
    if (!json_array_size(json_object_get(page, "matches"))) {
        puts("No failure matches.");
        return;
    }
    print_matches(json_object_get(page, "matches"));
    print_breakdown(json_object_get(page, "breakdown"));
    print_only_on(page);
    query_print_next_page(page);
}

static int run_search(struct cli *cli)
{
    const char *word = cli->arguments.positional.items[0];
    int64_t number;
    bool is_signature =
        strlen(word) >= SIGNATURE_DIGITS && text_to_int(word, &number) && number > 0;
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/search");
    client_add_query(&path, is_signature ? "signature" : "text", word);
    cli->flags.limit = cli->flags.limit ? cli->flags.limit : MATCHES_READ;
    return cli_print_response(cli, query_get_page(cli, &path, "matches"), print_search);
}

static const struct field SEARCH_FLAGS[] = {
    NAME_FILTER(project),
    NAME_FILTER(suite),
    NAME_FILTER(branch),
    {"days", FIELD_INT, FLAG(days), 1, 10000, .argument = "N", .help = "only the last N days"},
    PAGE_FLAGS,
    {0},
};

const struct command SEARCH_COMMAND = {
    "search",
    "find a failure across runs, by device attribute",
    {PROGRAM " search", "TEXT|SIGNATURE [OPTIONS]",
     "Finds the jobs with a failure whose message or trace contains TEXT, or that has\n"
     "a SIGNATURE from 'explain'. Counts the jobs by each attribute of their devices.",
     SEARCH_FLAGS, .takes_json = true},
    1,
    run_search,
};
