#include "agent/cmd/local.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/devices/host.h"
#include "agent/devices/inventory.h"
#include "agent/os/ownership.h"
#include "agent/selftest/measurements.h"
#include "agent/selftest/selftest.h"
#include "common/os/file.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/os/process.h"
#include "common/protocol/device.h"
#include "common/protocol/result.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define SELFTEST_DEADLINE (2 * MINUTE)

static void on_inventory(json_t *inventory, void *context)
{
    struct local *local = context;
    const json_t *devices = json_object_get(inventory, "devices");
    json_t *listed = json_array();
    char *name = host_name();
    for (size_t i = 0; i < json_array_size(devices); i++) {
        json_t *attrs = json_object_get(json_array_get(devices, i), "attrs");
        json_set_text(attrs, "host", name);
        json_array_append_new(listed, json_pack("{s:O}", "attrs", attrs));
    }
    free(name);
    local->inventory = inventory;
    local->report = json_pack("{s:o,s:O}", "devices", listed, "problems",
                              json_object_get(inventory, "problems"));
}

bool local_open(struct local *local, struct error *error)
{
    *local = (struct local){.scratch = path_temporary("ci-agent-XXXXXX")};
    uv_loop_init(&local->loop);
    if (!mkdtemp(local->scratch)) {
        error_errno(error, "cannot create %s", local->scratch);
        mem_replace(&local->scratch, NULL);
        return error_remedy(error, "set TMPDIR to a folder that this user can write to");
    }
    return helper_programs_find(&local->helpers, local->scratch, error);
}

void local_take_inventory(struct local *local)
{
    inventory_take(
        &(struct inventory_request){&local->loop, &local->helpers, NULL, 1, on_inventory, local});
    loop_drain(&local->loop);
}

void local_close(struct local *local)
{
    struct error ignored;
    if (local->scratch)
        ownership_remove_tree(local->scratch, &ignored);
    loop_finish(&local->loop);
    helper_programs_free(&local->helpers);
    json_decref(local->inventory);
    json_decref(local->report);
    free(local->scratch);
}

static void print_report(const struct local *local, bool json, struct table *table)
{
    const json_t *problems = json_object_get(local->report, "problems");
    if (json) {
        json_print(local->report);
        return;
    }
    table_print(table);
    device_print_problems(problems);
}

int local_inventory(bool json, struct error *error)
{
    struct local local;
    bool ok = local_open(&local, error);
    if (ok)
        local_take_inventory(&local);
    const json_t *devices = json_object_get(local.report, "devices");
    struct table table = {DEVICE_HEADINGS};
    for (size_t i = 0; !json && i < json_array_size(devices); i++)
        device_add_cells(&table, json_object_get(json_array_get(devices, i), "attrs"));
    if (ok)
        print_report(&local, json, &table);
    local_close(&local);
    return ok ? EXIT_PASSED : -1;
}

/* ---- The self-test ---- */

struct trial {
    int64_t seed;
    struct path results_file;
    struct path figures_file;
    struct results results;
    json_t *figures; /* by API; NULL if there are none */
};

static void on_tested(const struct process_result *result, void *context)
{
    struct trial *trial = context;
    struct error unreadable;
    FILE *in = fopen(trial->results_file.text, "re");
    if (in) {
        results_read(&trial->results, in, &unreadable);
        fclose(in);
    }
    trial->figures = json_read_file(trial->figures_file.text, &unreadable);
    unlink(trial->results_file.text);
    unlink(trial->figures_file.text);
    const char *in_flight = results_in_flight(&trial->results);
    if (in_flight || (!result->ok && !results_count(&trial->results).failed)) {
        char *name = in_flight ? (char *)in_flight : "selftest";
        char *message = mem_printf("the self-test %s", result->ending);
        results_add(&trial->results, &(struct test_result){name, TEST_CRASHED, -1, message});
        free(message);
    }
}

static bool test_device(struct local *local, const json_t *device, struct trial *trial,
                        struct error *error)
{
    json_t *env = environment_for_device(&local->helpers, device, error);
    if (!env)
        return false;
    struct strings variables = {0};
    json_set_text(env, "HOME", local->scratch);
    json_set_text(env, "TMPDIR", local->scratch);
    json_object_set_new(env, SELFTEST_SEED_VARIABLE, json_sprintf("%" PRId64, trial->seed));
    environment_to_strings(env, &variables);
    char *argv[] = {local->helpers.selftest, "--figures", trial->figures_file.text,
                    trial->results_file.text, NULL};
    process_run(&local->loop, argv, variables.items, SELFTEST_DEADLINE, on_tested, trial);
    loop_drain(&local->loop);
    strings_free(&variables);
    json_decref(env);
    return true;
}

/* Adds the results to the device's entry. Returns false if they are a failure. */
static bool record_trial(json_t *entry, const struct trial *trial)
{
    struct counts counts = results_count(&trial->results);
    bool failed = counts.failed || counts.crashed || !trial->results.tests.count;
    json_t *tests = json_array();
    for (size_t i = 0; i < trial->results.tests.count; i++)
        json_array_append_new(tests, test_result_to_json(trial->results.tests.items[i]));
    json_set_text(entry, "verdict", failed ? "failed" : counts.passed ? "passed" : "untested");
    json_object_set_new(entry, "counts", counts_to_json(&counts));
    json_object_set_new(entry, "tests", tests);
    if (json_object_size(trial->figures))
        json_object_set(entry, "figures", trial->figures);
    return !failed;
}

static void add_rows(struct table *table, const json_t *entry, const struct trial *trial)
{
    bool untested = text_equal(json_get_text(entry, "verdict"), "untested");
    for (size_t i = 0; i < trial->results.tests.count; i++) {
        const struct test_result *test = trial->results.tests.items[i];
        enum style style = test_status_is_failing(test->status) ? STYLE_BAD
                           : test->status == TEST_SKIPPED       ? STYLE_WARNING
                                                                : STYLE_GOOD;
        table_add(table, STYLE_PLAIN, "%s", i ? "" : device_name(json_object_get(entry, "attrs")));
        table_add(table, STYLE_PLAIN, "%s", test->name);
        table_add(table, style, "%s%s%s", untested ? "untested" : TEST_STATUS_NAMES[test->status],
                  test->message ? ": " : "", test->message ? test->message : "");
    }
    const char *api;
    json_t *figures;
    json_object_foreach (trial->figures, api, figures) {
        char *words = measurements_describe(figures);
        table_add(table, STYLE_PLAIN, "%s", "");
        table_add(table, STYLE_DIM, "%s speed", api);
        table_add(table, STYLE_DIM, "%s", words);
        free(words);
    }
}

/* They have many lines, and so no place in the table. */
static void add_build_logs(struct buffer *notes, const json_t *entry, const struct trial *trial)
{
    for (size_t i = 0; i < trial->results.tests.count; i++) {
        const struct test_result *test = trial->results.tests.items[i];
        if (!test->detail)
            continue;
        struct strings lines = {0};
        strings_split(&lines, test->detail, '\n');
        buffer_printf(notes, "\nThe log of %s on ", test->name);
        style_add(notes, false, STYLE_PLAIN, device_name(json_object_get(entry, "attrs")));
        buffer_add(notes, ":\n");
        for (size_t line = 0; line < lines.count; line++) {
            char *text = text_printable(lines.items[line]);
            if (*text)
                buffer_printf(notes, "  %s\n", text);
            free(text);
        }
        strings_free(&lines);
    }
}

int local_selftest(bool json, struct error *error)
{
    int64_t seed = 0;
    if (!selftest_choose_seed(&seed, error))
        return -1;
    struct local local;
    bool ok = local_open(&local, error);
    if (ok)
        local_take_inventory(&local);
    const json_t *devices = json_object_get(local.inventory, "devices");
    /* Where a broken driver leaves nothing but the host to test, that is no pass. */
    bool passed = json_array_size(devices) > 1 ||
                  !json_array_size(json_object_get(local.inventory, "problems"));
    struct table table = {"DEVICE|TEST|RESULT"};
    struct buffer notes = {0};
    for (size_t i = 0; ok && i < json_array_size(devices); i++) {
        json_t *entry = json_array_get(json_object_get(local.report, "devices"), i);
        struct trial trial = {seed, path_in(local.scratch, "results"),
                              path_in(local.scratch, "figures")};
        ok = test_device(&local, json_array_get(devices, i), &trial, error);
        passed &= record_trial(entry, &trial);
        if (!json) {
            add_rows(&table, entry, &trial);
            add_build_logs(&notes, entry, &trial);
        }
        results_free(&trial.results);
        json_decref(trial.figures);
    }
    if (local.report) {
        json_set_int(local.report, "seed", seed);
        print_report(&local, json, &table);
        if (!json)
            printf("%s\n" SELFTEST_SEED_NOTICE, buffer_text(&notes), seed);
    }
    buffer_free(&notes);
    local_close(&local);
    return !ok ? -1 : passed ? EXIT_PASSED : EXIT_TESTS_FAILED;
}
