#include "common/report/reconcile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/crash.h"
#include "common/report/formats/gtest_skip.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

#define STATUS_COUNT (TEST_FLAKY + 1)

struct item {
    struct test_result *test;
    struct item *partner; /* the same test on the other side */
    struct item *next;    /* of those with one key */
};

struct side {
    struct item *items;
    size_t count;
};

enum name_part { WHOLE_NAME, CLASS_AND_TEST, TEST_ALONE };

/* From the surest way to pair two tests to the least sure. */
static const struct pairing_pass {
    enum name_part part;
    bool needs_same_status;
} PASSES[] = {
    {WHOLE_NAME, true},  {CLASS_AND_TEST, true},  {TEST_ALONE, true},
    {WHOLE_NAME, false}, {CLASS_AND_TEST, false},
};

static enum test_status plain_status(const struct test_result *test)
{
    return test->status == TEST_FLAKY ? TEST_PASSED : test->status;
}

/* Where the test's own name starts, or its class's. */
static const char *find_name_part(const char *name, enum name_part part)
{
    const char *own = name, *class = name, *after_dot = name;
    for (const char *at = name; *at && *at != '['; at++) {
        if (*at == '.') {
            after_dot = at + 1;
        } else if (at[0] == ':' && at[1] == ':') {
            class = after_dot;
            own = after_dot = ++at + 1;
        }
    }
    return part == TEST_ALONE ? own : class;
}

/* Runners escape names differently, so a loose key has letters and digits alone. It also lacks the
 * " (b.xml)" that tells namesakes apart. */
static void make_key(struct buffer *key, const struct test_result *test,
                     const struct pairing_pass *pass)
{
    buffer_truncate(key, 0);
    buffer_add_char(key, (char)('0' + (pass->needs_same_status ? plain_status(test) : 0)));
    if (pass->part == WHOLE_NAME) {
        buffer_add(key, test->name);
        return;
    }
    const char *at = find_name_part(test->name, pass->part);
    const char *end = text_ends_with(at, ")") ? strrchr(at, '(') : NULL;
    for (end = end && end > at ? end : at + strlen(at); at < end; at++) {
        if (text_starts_with(at, "#x"))
            at += 1 + strspn(at + 2, "0123456789ABCDEF");
        else if (isalnum((unsigned char)*at))
            buffer_add_char(key, *at);
    }
}

static void pair_by_name(struct side *written, struct side *printed,
                         const struct pairing_pass *pass)
{
    struct map queues = {0};
    struct buffer key = {0};
    for (size_t i = printed->count; i-- > 0;) {
        struct item *item = &printed->items[i];
        if (item->partner || item->test->unnamed)
            continue;
        make_key(&key, item->test, pass);
        item->next = map_get(&queues, key.data);
        map_put(&queues, key.data, item);
    }
    for (size_t i = 0; queues.count && i < written->count; i++) {
        struct item *item = &written->items[i];
        if (item->partner || item->test->unnamed)
            continue;
        make_key(&key, item->test, pass);
        item->partner = map_remove(&queues, key.data);
        if (item->partner)
            item->partner->partner = item;
        if (item->partner && item->partner->next)
            map_put(&queues, key.data, item->partner->next);
    }
    map_free(&queues, NULL);
    buffer_free(&key);
}

static struct side make_side(const struct results *results)
{
    struct side side = {mem_alloc((results->tests.count + 1) * sizeof(struct item)),
                        results->tests.count};
    for (size_t i = 0; i < side.count; i++)
        side.items[i].test = results->tests.items[i];
    return side;
}

/* Of one test's two verdicts, the console's stands if the report has none, or hides a failure or
 * a crash. */
static void correct_result(struct results *reports, struct test_result *written,
                           const struct test_result *printed)
{
    bool is_hidden = test_status_is_failing(printed->status) &&
                     (written->status == TEST_PASSED || written->status == TEST_SKIPPED);
    bool is_crash = printed->status == TEST_FAILED && test_result_is_crash(printed);
    /* Some versions of CTest write a timeout as a failure without a message. */
    bool names_cause = (is_crash && !test_result_is_crash(written)) ||
                       (crash_is_timeout_or_not_run(printed->message) &&
                        !crash_is_timeout_or_not_run(written->message));
    if (names_cause && written->status == TEST_FAILED)
        test_result_set_text(written, printed->message ? printed->message : written->message,
                             written->detail, &reports->text_bytes);
    if (is_crash)
        written->notes.marks |= MARK_CRASH;
    /* pytest-rerunfailures leaves the failed attempts out of the report. */
    is_hidden |= printed->status == TEST_FLAKY && written->status == TEST_PASSED;
    if (is_hidden || written->status == TEST_CRASHED) {
        bool has_better_text = printed->status != written->status || printed->message;
        written->status = printed->status;
        if (has_better_text)
            test_result_set_text(written, printed->message, printed->detail, &reports->text_bytes);
    }
}

/* Progress dots do not name a flaky test. If both sides have the same number of passes, they list
 * them in the same order, so the test is found by its position among the passes. */
static void pair_unnamed_flaky(struct side *written, struct side *printed)
{
    size_t next = 0;
    for (size_t i = 0; i < printed->count; i++) {
        struct item *item = &printed->items[i];
        if (plain_status(item->test) != TEST_PASSED)
            continue;
        while (plain_status(written->items[next].test) != TEST_PASSED)
            next++;
        struct item *other = &written->items[next++];
        if (item->test->unnamed && item->test->status == TEST_FLAKY && !other->partner) {
            item->partner = other;
            other->partner = item;
        }
    }
}

/* A report's nameless test in flight is the one that the console names. */
static void pair_unfinished(struct results *reports, struct side *written, struct side *printed)
{
    size_t next = 0;
    for (size_t i = 0; i < written->count; i++) {
        struct item *item = &written->items[i];
        if (item->partner || !item->test->unnamed || item->test->status != TEST_CRASHED)
            continue;
        while (next < printed->count &&
               (printed->items[next].partner || printed->items[next].test->status != TEST_CRASHED))
            next++;
        if (next == printed->count)
            return;
        item->partner = &printed->items[next];
        item->partner->partner = item;
        const struct test_result *named = item->partner->test;
        if (!map_get(&reports->by_name, named->name)) {
            map_remove(&reports->by_name, item->test->name);
            mem_replace(&item->test->name, named->name);
            item->test->unnamed = named->unnamed;
            map_put(&reports->by_name, named->name, item->test);
        }
    }
}

/* Whether CTest's test only ran a program whose own tests are in the reports, and said no more
 * than that it passed or failed. A crash or a timeout leaves no report, and so is news. */
static bool is_plain_wrapper(const struct test_result *test)
{
    static const char *const hosts_to_notify[] = {"Exception", "Timeout", "Not Run", "Subprocess",
                                                  "Child"};
    for (size_t i = 0; test->message && i < ARRAY_SIZE(hosts_to_notify); i++) {
        if (text_starts_with(test->message, hosts_to_notify[i]))
            return false;
    }
    return !test_result_is_crash(test);
}

static void add_unpaired(struct results *reports, const struct side *written,
                         const struct side *printed, bool reports_complete, bool may_wrap)
{
    /* Those that no name paired, each of which may be one that the console left unnamed. */
    size_t unpaired[STATUS_COUNT] = {0};
    for (size_t i = 0; i < written->count; i++)
        unpaired[plain_status(written->items[i].test)] += !written->items[i].partner;
    int64_t processes = reports->processes;
    const struct item *paired = NULL; /* the latest */
    for (size_t i = 0; i < printed->count; i++) {
        struct test_result test = *printed->items[i].test;
        size_t *left = &unpaired[plain_status(&test)];
        if (printed->items[i].partner) {
            paired = &printed->items[i];
            correct_result(reports, paired->partner->test, &test);
        } else if (*left && (test.unnamed || (may_wrap && is_plain_wrapper(&test)))) {
            --*left;
        } else if ((!reports_complete || test_status_is_failing(test.status)) &&
                   reports->tests.count < RESULT_LIMIT) {
            bool is_same_process = paired && paired->test->process == test.process;
            test.process =
                is_same_process ? paired->partner->test->process : processes + test.process;
            results_add_distinct(reports, &test);
        }
    }
}

/* The reports lack GoogleTest's reason for skipping every test, and pytest's call a test skipped if
 * one of its subtests is. */
static void correct_skips(struct results *reports, const struct report *console)
{
    bool is_pytest = text_equal(console->format, FORMAT_PYTEST);
    for (size_t i = 0; i < reports->tests.count; i++) {
        struct test_result *test = reports->tests.items[i];
        if (test->status != TEST_SKIPPED)
            continue;
        const struct test_result *printed = map_get(&console->results.by_name, test->name);
        if (console->skip_reason && text_equal(test->message, GTEST_NEVER_STARTED)) {
            test_result_set_text(test, console->skip_reason, NULL, &reports->text_bytes);
        } else if (is_pytest && printed && !printed->unnamed && printed->status == TEST_PASSED) {
            test->status = TEST_PASSED;
            test_result_set_text(test, NULL, NULL, &reports->text_bytes);
        }
    }
}

void reconcile(struct results *reports, bool reports_complete, const struct report *console)
{
    correct_skips(reports, console);
    struct counts written_counts = results_count(reports),
                  printed_counts = results_count(&console->results);
    if (reports_complete && !printed_counts.failed && !printed_counts.crashed &&
        !printed_counts.flaky)
        return;
    /* Equal counts suggest one run under two schemes of names. */
    bool may_wrap = text_equal(console->format, FORMAT_CTEST) ||
                    (written_counts.passed == printed_counts.passed &&
                     written_counts.failed == printed_counts.failed);
    struct side written = make_side(reports), printed = make_side(&console->results);
    for (size_t i = 0; written.count && i < ARRAY_SIZE(PASSES); i++)
        pair_by_name(&written, &printed, &PASSES[i]);
    if (written_counts.passed == printed_counts.passed)
        pair_unnamed_flaky(&written, &printed);
    pair_unfinished(reports, &written, &printed);
    add_unpaired(reports, &written, &printed, reports_complete, may_wrap);
    free(written.items);
    free(printed.items);
}
