/*
 * Reads the console output of GoogleTest, and of cmocka, which imitates it. One run may interleave
 * the lines of several processes, such as shards or MPI ranks. Tests are named as in the XML
 * report: "Suite::Test".
 */
#include <stdlib.h>
#include <string.h>

#include "common/report/console/console_run.h"
#include "common/report/formats/gtest_skip.h"
#include "common/report/formats/junit.h"
#include "common/util/text.h"

enum tag { TAG_RUN, TAG_OK, TAG_FAILED, TAG_SKIPPED, TAG_DISABLED, TAG_PASSED, TAG_BAR, TAG_RULE };

static const char *const TAGS[] = {
    [TAG_RUN] = "[ RUN ]",           [TAG_OK] = "[ OK ]",
    [TAG_FAILED] = "[ FAILED ]",     [TAG_SKIPPED] = "[ SKIPPED ]",
    [TAG_DISABLED] = "[ DISABLED ]", [TAG_PASSED] = "[ PASSED ]",
    [TAG_BAR] = "[==========]",      [TAG_RULE] = "[----------]",
};

/* A line that contains one of TAGS. */
struct tagged {
    enum tag tag;
    const char *start; /* where the tag starts; a test's unterminated output may precede it */
    const char *rest;
};

struct gtest {
    struct console_run run;
    struct map open;              /* test name -> linked list of its unfinished entries */
    struct map failed;            /* the names of failed tests, which the summary repeats */
    struct result_entry *current; /* the test that is printing output */
    char *suite;
    char *wrapped_tag; /* a tag whose line was wrapped before the test's name */
    int headers, summaries;
    bool in_summary;
    bool is_sharded;
    int64_t announced;                 /* the sum of the headers' test counts */
    int64_t passed, skipped, disabled; /* from the summaries */
    size_t disabled_seen;
    int64_t skips_before_summary; /* skips printed after the last verdict, as with --gtest_brief */
    /* A process that starts and ends within one test is that test's child. */
    struct result_entry *parent;
    size_t child_start;
    int64_t child_announced;
    bool child_has_ended;
};

static bool find_tag(const char *text, struct tagged *tagged)
{
    for (const char *at = text; (at = strchr(at, '[')); at++) {
        char first = at[1 + strspn(at + 1, " ")];
        if (first != '=' && first != '-' && (first < 'D' || first > 'S'))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(TAGS); i++) {
            const char *rest = scan(scan(at, TAGS[i]), "%_");
            if (rest) {
                *tagged = (struct tagged){(enum tag)i, at, rest};
                return true;
            }
        }
    }
    return false;
}

static const char *find_header(const struct line *line)
{
    const char *iteration = scan(line->body, "Repeating all tests (iteration %d)");
    const char *bar = iteration ? NULL : scan_find(line->text, "[==========] ");
    const char *rest = scan_optional(scan(bar, "[==========] "), "%w: ");
    return iteration ? line->body : scan(rest, "Running %d test") ? bar : NULL;
}

static bool is_summary(const struct tagged *tagged)
{
    const char *rest = scan(scan_optional(tagged->rest, "%w: "), "%d test");
    return tagged->tag == TAG_BAR && rest && (strstr(rest, " ran") || strstr(rest, " run"));
}

static bool is_result_heading(const char *text)
{
    return (text_ends_with(text, ": Failure") || text_ends_with(text, ": Skipped")) &&
           (scan(text, "%*:%d: %w$") || scan(text, "unknown file"));
}

static enum run_start detect_start(const struct line *line)
{
    struct tagged tagged;
    if (!find_tag(line->text, &tagged)) {
        bool is_possible =
            scan(line->body, "Running main() from") ||
            scan(line->body, "Note: This is test shard") ||
            (strchr("ed", line->text[line->length - 1]) && is_result_heading(line->body));
        return is_possible ? START_POSSIBLE : START_NONE;
    }
    size_t length = strcspn(tagged.rest, " ");
    bool has_name = memchr(tagged.rest, '.', length) && tagged.rest[length - 1] != '.';
    bool is_certain = tagged.tag == TAG_RUN ? has_name && !tagged.rest[length]
                      : tagged.tag <= TAG_SKIPPED
                          ? (has_name && text_ends_with(tagged.rest, " ms)")) ||
                                scan(tagged.rest, "%d %w, listed below")
                          : is_summary(&tagged);
    return is_certain ? START_CERTAIN : START_NONE;
}

static char *test_name(const char *text)
{
    size_t length = strcspn(text, " ,");
    const char *dot = memchr(text, '.', length);
    if (!dot)
        return mem_strndup(text, length);
    return mem_printf("%.*s::%.*s", (int)(dot - text), text, (int)(text + length - dot - 1),
                      dot + 1);
}

/* Assigns the pending output to the current test. A failure between tests belongs to the suite or
 * the global environment. The XML report may omit it, so it gets its own entry. */
static void flush_pending_output(struct gtest *gtest)
{
    struct console_run *run = &gtest->run;
    if (!run->list.entries.count && !run->skip_reason)
        run->skip_reason = gtest_skip_reason(buffer_text(&run->output.text.text));
    if (gtest->current) {
        if (run->output.lines)
            result_list_set_output(&run->list, gtest->current, &run->output);
    } else if (gtest->headers && !gtest->open.count &&
               strstr(buffer_text(&run->output.text.text), ": Failure\n")) {
        char *name = gtest->suite ? mem_printf("%s::" SUITE_FAILURE_NAME, gtest->suite)
                                  : mem_strdup(SUITE_FAILURE_NAME);
        result_list_set_output(&run->list, result_list_add(&run->list, name, MARK_FAILED),
                               &run->output);
        map_put(&gtest->failed, name, gtest);
        free(name);
    }
    gtest->current = NULL;
    test_output_clear(&run->output);
}

static void start_test(struct gtest *gtest, const char *name)
{
    flush_pending_output(gtest);
    gtest->in_summary = false;
    gtest->current = result_list_add(&gtest->run.list, name, MARK_OPEN);
    gtest->current->next = map_get(&gtest->open, name);
    map_put(&gtest->open, name, gtest->current);
}

static void discard_child_process(struct gtest *gtest)
{
    struct result_list *list = &gtest->run.list;
    for (size_t i = gtest->child_start; i < list->entries.count; i++)
        result_list_at(list, i)->mark = MARK_DROPPED;
    gtest->announced -= gtest->child_announced;
    gtest->headers--;
    gtest->summaries--;
    gtest->passed = gtest->skipped = gtest->disabled = 0;
    gtest->in_summary = false;
}

/* Without RUN lines, the output before the first failure came from other tests, so drop it. */
static void keep_own_output(struct test_output *output)
{
    const char *text = buffer_text(&output->text.text);
    const char *start = text;
    for (const char *skip = text; (skip = strstr(skip, ": Skipped\n")); skip++)
        start = skip;
    start = strstr(start, ": Failure\n");
    if (!start)
        return;
    while (start > text && start[-1] != '\n')
        start--;
    char *own = mem_strdup(start);
    test_output_clear(output);
    test_output_add_text(output, own);
    free(own);
}

static void end_test(struct gtest *gtest, const char *name, const struct tagged *tagged)
{
    struct console_run *run = &gtest->run;
    struct result_entry *entry = map_remove(&gtest->open, name);
    if (entry && entry->next)
        map_put(&gtest->open, name, entry->next);
    if (entry && entry == gtest->parent && gtest->child_has_ended)
        discard_child_process(gtest);
    if (entry == gtest->parent || gtest->child_has_ended)
        gtest->parent = NULL;
    if (!entry) {
        keep_own_output(&run->output);
        entry = result_list_add(&run->list, name, MARK_OPEN);
    }
    entry->mark = tagged->tag == TAG_OK       ? MARK_PASSED
                  : tagged->tag == TAG_FAILED ? MARK_FAILED
                                              : MARK_SKIPPED;
    int64_t milliseconds;
    if (scan_number(strrchr(tagged->rest, '('), "(%d ms)", &milliseconds))
        entry->result.microseconds = milliseconds * 1000;
    if (entry->mark == MARK_PASSED)
        result_list_set_text(&run->list, entry, NULL, NULL);
    else if (run->output.lines)
        result_list_set_output(&run->list, entry, &run->output);
    if (entry->mark == MARK_FAILED)
        map_put(&gtest->failed, name, gtest);
    gtest->current = NULL;
    test_output_clear(&run->output);
}

static void read_summary_line(struct gtest *gtest, const char *name, const struct tagged *tagged)
{
    int64_t count;
    if (scan_number(scan_optional(tagged->rest, "%w: "), "%d test", &count)) {
        gtest->passed += tagged->tag == TAG_PASSED ? count : 0;
        gtest->skipped += tagged->tag == TAG_SKIPPED ? count : 0;
    } else if (tagged->tag == TAG_FAILED) {
        char *failed = strstr(tagged->rest, ": SetUpTestSuite")
                           ? mem_printf("%s:" SUITE_FAILURE_NAME, name)
                           : mem_strdup(name);
        if (!map_get(&gtest->failed, failed))
            result_list_add(&gtest->run.list, failed, MARK_FAILED);
        free(failed);
    }
}

static bool read_verdict(struct gtest *gtest, const char *name, const struct tagged *tagged)
{
    bool is_open = map_get(&gtest->open, name);
    bool is_timed = text_ends_with(tagged->rest, " ms)");
    if (scan(scan_optional(tagged->rest, "%w: "), "%d test"))
        gtest->in_summary = true;
    if (gtest->in_summary && !is_timed && (!is_open || tagged->tag != TAG_OK))
        read_summary_line(gtest, name, tagged);
    else if (is_open ||
             (!gtest->run.has_ended && strstr(name, "::") && (is_timed || !gtest->headers)))
        end_test(gtest, name, tagged);
    else
        return false;
    return true;
}

static bool read_header_or_summary(struct gtest *gtest, const struct tagged *tagged)
{
    struct result_entry *current = gtest->current;
    if (gtest->run.has_ended || (!gtest->run.at_header && !is_summary(tagged)))
        return false;
    /* After a crash, the next process is a separate run, which may be a retry. */
    if (gtest->run.at_header && gtest->run.output.is_fatal && gtest->open.count == 1)
        return false;
    const char *pending = buffer_text(&gtest->run.output.text.text);
    for (gtest->skips_before_summary = 0; (pending = strstr(pending, ": Skipped\n")); pending++)
        gtest->skips_before_summary++;
    flush_pending_output(gtest);
    gtest->in_summary = !gtest->run.at_header;
    gtest->headers += !gtest->in_summary;
    gtest->summaries += gtest->in_summary;
    gtest->child_has_ended = gtest->in_summary;
    int64_t count = 0;
    scan_number(scan_optional(tagged->rest, "%w: "), "Running %d test", &count);
    count = count < RESULT_LIMIT ? count : RESULT_LIMIT;
    gtest->announced += count;
    if (!gtest->in_summary && current && !gtest->is_sharded) {
        gtest->child_announced = count;
        gtest->parent = current;
        gtest->child_start = gtest->run.list.entries.count;
    }
    return true;
}

static bool read_tagged(struct gtest *gtest, const char *name, const struct tagged *tagged)
{
    bool has_run_ended = gtest->run.has_ended;
    if (tagged->tag == TAG_BAR)
        return read_header_or_summary(gtest, tagged);
    if (tagged->tag == TAG_RULE && !has_run_ended) {
        const char *suite = scan(tagged->rest, "%d %w from ");
        flush_pending_output(gtest);
        free(gtest->suite);
        gtest->suite = suite && !strstr(suite, " total)") ? test_name(suite) : NULL;
    } else if (tagged->tag == TAG_RUN && !has_run_ended) {
        start_test(gtest, name);
    } else if (tagged->tag == TAG_DISABLED && !has_run_ended) {
        flush_pending_output(gtest);
        struct result_list *list = &gtest->run.list;
        result_list_set_text(list, result_list_add(list, name, MARK_SKIPPED), "disabled", NULL);
        gtest->disabled_seen++;
    } else {
        return tagged->tag != TAG_RUN && tagged->tag != TAG_RULE && tagged->tag != TAG_DISABLED &&
               read_verdict(gtest, name, tagged);
    }
    return true;
}

static bool read_untagged(struct gtest *gtest, const char *text)
{
    int64_t count;
    if (gtest->in_summary && scan_number(text, "YOU HAVE %d DISABLED", &count)) {
        gtest->disabled += count;
        return true;
    }
    if (!gtest->headers && scan_number(text, "Repeating all tests (iteration %d)", &count)) {
        gtest->run.is_retry = count > 1;
        return true;
    }
    gtest->is_sharded |= scan(text, "Note: This is test shard") != NULL;
    return false;
}

static bool read_text(struct gtest *gtest, const struct line *line, const char *text)
{
    struct console_run *run = &gtest->run;
    struct tagged tagged;
    if (!find_tag(text, &tagged))
        return !run->is_interrupted && read_untagged(gtest, line->body);
    if (!*tagged.rest && !run->is_interrupted) {
        mem_replace(&gtest->wrapped_tag, tagged.start);
        return run->is_confirmed;
    }
    char *name = test_name(tagged.rest);
    bool is_known = run->is_interrupted ? tagged.tag != TAG_RUN && map_get(&gtest->open, name)
                                        : run->is_confirmed || run->at_header || detect_start(line);
    if (is_known && tagged.start > text && tagged.tag != TAG_OK) {
        char *before = mem_strndup(text, (size_t)(tagged.start - text));
        test_output_add(&run->output, line, before);
        free(before);
    }
    bool is_consumed = is_known && read_tagged(gtest, name, &tagged);
    free(name);
    run->is_confirmed |= is_consumed;
    run->has_ended = gtest->in_summary && gtest->summaries >= gtest->headers &&
                     (!gtest->open.count || !gtest->parent);
    return is_consumed;
}

static bool read_line(struct console_run *run, const struct line *line)
{
    struct gtest *gtest = (struct gtest *)run;
    if (!gtest->wrapped_tag)
        return read_text(gtest, line, line->text);
    char *joined = mem_printf("%s %s", gtest->wrapped_tag, line->body);
    mem_replace(&gtest->wrapped_tag, NULL);
    bool is_consumed = read_text(gtest, line, joined);
    free(joined);
    return is_consumed;
}

/* Adds the tests that only the summary counts. Brief output names only the failures, and no output
 * names the tests of a disabled suite. */
static void add_unlisted(struct gtest *gtest)
{
    struct result_list *list = &gtest->run.list;
    if (gtest->summaries != 1 || gtest->headers > 1 || gtest->run.is_retry)
        return;
    int64_t listed = (int64_t)gtest->disabled_seen;
    const char *reason = gtest->run.skip_reason;
    result_list_adjust_count(list, 0, MARK_PASSED, reason ? 0 : gtest->passed);
    result_list_adjust_count(list, 0, MARK_SKIPPED,
                             (reason ? gtest->passed : gtest->skipped) + listed);
    for (size_t i = 0; reason && i < list->entries.count; i++)
        result_list_set_text(list, result_list_at(list, i), reason, NULL);
    size_t first = list->entries.count;
    if (gtest->disabled > listed)
        result_list_adjust_count(list, first, MARK_SKIPPED, gtest->disabled - listed);
    for (size_t i = first; i < list->entries.count; i++)
        result_list_set_text(list, result_list_at(list, i), "disabled", NULL);
}

/*
 * With --gtest_fail_fast, each test after the failure is shown as a skip without a reason, at its
 * own source line. A bare GTEST_SKIP() looks the same, so unless the option is known to be set,
 * skips at two different lines are required. Drops their entries, and returns how many tests never
 * ran.
 */
static int64_t drop_skips_after_stop(struct gtest *gtest)
{
    struct result_list *list = &gtest->run.list;
    const char *location = NULL;
    bool has_two_locations = false;
    size_t end = list->entries.count;
    for (; end > 0 && result_list_at(list, end - 1)->mark == MARK_SKIPPED; end--) {
        const char *message = result_list_at(list, end - 1)->result.message;
        if (message && strchr(message, '\n'))
            return 0;
        if (!text_equal(message, "disabled")) {
            has_two_locations |= location && !text_equal(location, message);
            location = message;
        }
    }
    const struct result_entry *last = end ? result_list_at(list, end - 1) : NULL;
    if (!last || last->mark != MARK_FAILED)
        return 0;
    bool looks_stopped = has_two_locations && result_list_count(list, 0, MARK_FAILED) == 1 &&
                         !text_ends_with(last->result.name, SUITE_FAILURE_NAME);
    if (!gtest->run.commands->gtest_fails_fast && !looks_stopped)
        return 0;
    int64_t count = gtest->headers ? 0 : gtest->skips_before_summary;
    for (size_t i = end; i < list->entries.count; i++) {
        struct result_entry *entry = result_list_at(list, i);
        if (!text_equal(entry->result.message, "disabled")) {
            entry->mark = MARK_DROPPED;
            count++;
        }
    }
    gtest->skipped -= count < gtest->skipped ? count : gtest->skipped;
    return count;
}

static void finish(struct console_run *run)
{
    struct gtest *gtest = (struct gtest *)run;
    flush_pending_output(gtest);
    int64_t started = result_list_test_count(&run->list) - (int64_t)gtest->disabled_seen;
    run->has_test_count = gtest->announced > 0;
    if (gtest->summaries < gtest->headers)
        console_run_add_unrun(run, gtest->announced - started);
    else
        console_run_add_unrun(run, drop_skips_after_stop(gtest));
    /* If the global environment skips, no test starts, but the summary counts all as passed. */
    if (started || gtest->skipped)
        mem_replace(&run->skip_reason, NULL);
    result_list_merge_duplicates(&run->list, 0);
    add_unlisted(gtest);
    if (gtest->open.count || !gtest->summaries || gtest->summaries < gtest->headers)
        console_run_set_stopped(run, "GoogleTest");
    map_free(&gtest->open, NULL);
    map_free(&gtest->failed, NULL);
    free(gtest->suite);
    free(gtest->wrapped_tag);
}

const struct console_format GTEST_CONSOLE = {
    "console-gtest", sizeof(struct gtest), find_header, detect_start, read_line, finish,
};
