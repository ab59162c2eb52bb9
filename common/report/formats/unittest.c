/*
 * The console of Python's unittest, in dots or verbose. It has no header, so one run here may hold
 * processes that died before the one that printed a summary: its count tells where that one began.
 *
 * Bare dots are a run only once a summary, a traceback or a death confirms them, or if the log
 * ends in them and a runner is known to have been started.
 */
#include <stdlib.h>
#include <string.h>

#include "common/report/console/console_run.h"
#include "common/report/formats/pytest_text.h"
#include "common/report/formats/unittest_text.h"
#include "common/util/text.h"

#define MARKS ".FEsxu"
/* Fewer dots than this are an ellipsis, and a death further from them is something else's. */
#define TELLING_DOTS 4
#define TELLING_DISTANCE 3

struct unittest {
    struct run run;
    struct entry *current; /* the open one that the output belongs to */
    enum mark guess;       /* a verdict that the current one's output ran into */
    bool awaits_docstring;
    bool is_verbose;
    bool is_noisy;        /* something else was printed among the dots */
    bool is_unfinished;   /* the last line of dots has no line break */
    const char *label;    /* the run's, as of the last dots */
    const char *expected; /* likewise, if those could be that runner's last; else NULL */

    struct ledger blocks; /* the tracebacks */
    struct entry *block;
    struct excerpt trace;
    struct buffer message;
    bool in_frames, in_message;

    int64_t ran;   /* as the last "Ran N tests" says, plus one; 0 before it */
    char *wrapped; /* the start of a summary that was broken */
    bool has_summary;
    struct entry *parent; /* the test that was open when the summary's process began */
    size_t first;         /* that process's first entry */
};

static const char *find_header(const struct line *line)
{
    (void)line;
    return NULL;
}

static enum opening opens(const struct line *line)
{
    const char *text = line->body;
    struct unittest_id id;
    if (scan(text, "Ran %d %w in %fs$") || scan(text, "Fatal Python error"))
        return OPENS_PERHAPS;
    if (unittest_parse_heading(text, &id))
        return OPENS_RUN;
    if (unittest_parse_id(text, &id) && id.is_typical)
        return scan(id.rest, " ...") ? OPENS_RUN : !*id.rest ? OPENS_PERHAPS : OPENS_NOTHING;
    size_t count = marks_leading(text, MARKS);
    return count && (memchr(text, '.', count) || !text[count]) ? OPENS_PERHAPS : OPENS_NOTHING;
}

/* ---- Progress ---- */

static void leave_current(struct unittest *unittest)
{
    struct run *run = &unittest->run;
    struct entry *entry = unittest->current;
    if (entry && unittest->guess && !run->output.is_fatal)
        entry->mark = unittest->guess;
    if (entry && (entry->mark == MARK_OPEN || mark_is_failing(entry->mark)))
        ledger_set_output(&run->ledger, entry, &run->output);
    unittest->current = NULL;
    unittest->guess = MARK_DROPPED;
    output_clear(&run->output);
}

static bool take_verdict(struct unittest *unittest, const char *text)
{
    struct ledger *ledger = &unittest->run.ledger;
    char *reason;
    enum mark mark = unittest_parse_verdict(text, &reason);
    /* Old Pythons give the verdict of a class's fixture without a name. */
    if (!mark || (!unittest->current && mark == MARK_PASSED)) {
        free(reason);
        return false;
    }
    struct entry *entry = unittest->current ? unittest->current : ledger_add(ledger, NULL, mark);
    entry->mark = mark;
    unittest->guess = MARK_DROPPED;
    leave_current(unittest);
    if (reason)
        ledger_set_text(ledger, entry, reason, NULL);
    free(reason);
    return true;
}

static void take_output(struct unittest *unittest, const struct line *line, const char *text)
{
    if (*text)
        unittest->guess = unittest_final_verdict(text);
    if (line)
        output_add(&unittest->run.output, line, text);
}

/* A docstring may hold dots of its own, so the verdict follows the last. */
static void take_after_dots(struct unittest *unittest, const struct line *line, const char *text)
{
    const char *rest = "";
    for (const char *dots = text; (dots = strstr(dots, " ...")); dots++) {
        rest = scan(dots, " ...%_");
        if (take_verdict(unittest, rest))
            return;
    }
    take_output(unittest, line, rest);
}

static void take_test_line(struct unittest *unittest, const struct line *line,
                           struct unittest_id *id)
{
    struct run *run = &unittest->run;
    for (bool has_next = true; has_next;) {
        char *name = unittest_name(id, run->label);
        struct entry *current = unittest->current;
        /* A test whose subtests did not all pass gets no verdict of its own. */
        if (current && id->has_parameters && text_equal(current->result.name, name))
            current->mark = MARK_DROPPED;
        leave_current(unittest);
        unittest->current = ledger_add(&run->ledger, name, MARK_OPEN);
        unittest->current->is_secondary = id->is_fixture;
        free(name);
        /* Nor does it get a line break, in old Pythons. */
        const char *after = scan(id->rest, " ... ");
        struct unittest_id next;
        has_next = after && unittest_parse_id(after, &next) && next.is_typical;
        if (has_next)
            *id = next;
    }
    unittest->is_verbose = true;
    unittest->awaits_docstring = !strstr(id->rest, " ...");
    run->is_confirmed |= !unittest->awaits_docstring;
    take_after_dots(unittest, line, id->rest);
}

/* Dots do not show a test's start, so the one in flight gets its entry only now. */
static void add_unseen_test(struct unittest *unittest)
{
    struct run *run = &unittest->run;
    unittest->current = ledger_add(&run->ledger, NULL, MARK_OPEN);
    unittest->current->group = unittest->label;
    pytest_name_from_stack(unittest->current, &run->output);
    leave_current(unittest);
}

/*
 * A runner that leaves without a word leaves its line of marks open. If something was printed after
 * them, they must be no ellipsis or dot file, and nothing else may stand for that run.
 */
static bool could_be_last_marks(const struct run *run, const struct line *line, size_t count)
{
    char next = line->text[count];
    if (line->unfinished && !next)
        return true;
    return run->is_overdue && count >= 2 && next != ' ' && memchr(line->text, '.', count) &&
           !(count == 3 && scan(line->text, "..."));
}

/* Whether the dots so far, and what came after them, can only be a run that died. */
static bool shows_death(const struct unittest *unittest)
{
    const struct run *run = &unittest->run;
    const struct output *output = &run->output;
    size_t marks = run->ledger.entries.count;
    size_t dots = ledger_count(&run->ledger, 0, MARK_PASSED);
    bool is_mixed = dots >= 2 && dots < marks;
    if (run->is_inside && (!run->follows_death || !marks))
        return false;
    /* A worker's stack may come before all of pytest's own output, which is buffered. */
    if (output->under_xdist && !run->ends_log)
        return false;
    if ((output->under_pytest || output->under_unittest) && (marks || output->test_function))
        return true;
    if (unittest->expected && run->ends_log && output->lines <= TELLING_DISTANCE)
        return true;
    if (output->is_fatal)
        return is_mixed || (marks && unittest->label) ||
               (dots >= TELLING_DOTS && output->fatal_line <= TELLING_DISTANCE) ||
               (dots && output->fatal_line == 1 && !output->ending);
    return unittest->is_unfinished && (is_mixed || unittest->label) && !unittest->is_noisy;
}

static bool take_marks(struct unittest *unittest, const struct line *line)
{
    struct run *run = &unittest->run;
    size_t count = marks_leading(line->text, MARKS);
    bool is_last;
    if (!count || (line->text[count] && !memchr(line->text, '.', count)))
        return false;
    if (run->output.under_pytest || pytest_find_progress(line->text, &is_last)) {
        run->has_ended = true;
        return false;
    }
    bool is_next_file = run->label && !text_equal(run->label, unittest->label);
    if (run->ledger.entries.count && (run->output.is_fatal || is_next_file)) {
        run->is_confirmed = run->is_confirmed || shows_death(unittest);
        run->has_ended = !run->is_confirmed; /* those dots were something else */
        if (run->has_ended)
            return false;
        add_unseen_test(unittest);
    }
    if (is_next_file)
        unittest->label = ledger_group(&run->ledger, run->label, strlen(run->label));
    for (size_t i = 0; i < count; i++)
        ledger_add(&run->ledger, NULL, (enum mark)line->text[i])->group = unittest->label;
    unittest->is_noisy |= line->text[count] != '\0';
    unittest->is_unfinished = line->unfinished;
    unittest->expected = could_be_last_marks(run, line, count) ? run->expected : NULL;
    output_clear(&run->output);
    output_add(&run->output, line, line->text + count);
    return true;
}

static bool take_progress(struct unittest *unittest, const struct line *line)
{
    struct run *run = &unittest->run;
    struct unittest_id id;
    if (unittest->is_verbose && take_verdict(unittest, line->body))
        return true;
    if (run->is_interrupted)
        return false;
    if (unittest_parse_id(line->body, &id) &&
        (strstr(id.rest, " ...") ? id.is_typical || !unittest->current
                                 : id.is_typical && !*id.rest)) {
        if (!unittest->is_verbose && !run->is_confirmed && run->ledger.entries.count) {
            run->has_ended = true; /* those dots were something else */
            return false;
        }
        take_test_line(unittest, line, &id);
        return true;
    }
    if (unittest->awaits_docstring && (strstr(line->text, " ...") || scan(line->body, "..."))) {
        char *spaced = mem_printf(" %s", line->body);
        unittest->awaits_docstring = false;
        run->is_confirmed = true;
        take_after_dots(unittest, line, spaced);
        free(spaced);
        return true;
    }
    if (!unittest->is_verbose)
        return take_marks(unittest, line);
    take_output(unittest, NULL, line->body);
    return false;
}

/* ---- Tracebacks ---- */

static void close_block(struct unittest *unittest)
{
    if (unittest->block) {
        char *detail = excerpt_detail(&unittest->trace, NULL);
        char *message = text_trimmed(buffer_text(&unittest->message), unittest->message.length);
        ledger_set_text(&unittest->blocks, unittest->block, message, detail);
        free(message);
        free(detail);
    }
    unittest->block = NULL;
    unittest->in_frames = unittest->in_message = false;
    excerpt_clear(&unittest->trace);
    buffer_truncate(&unittest->message, 0);
}

static void open_block(struct unittest *unittest, const char *text, const struct unittest_id *id)
{
    char *name = unittest_name(id, unittest->run.label);
    enum mark mark = *text == 'F' ? MARK_FAILED : *text == 'E' ? MARK_ERROR : MARK_UNEXPECTED_PASS;
    close_block(unittest);
    leave_current(unittest);
    unittest->block = ledger_add(&unittest->blocks, name, mark);
    unittest->block->is_secondary = id->is_fixture;
    unittest->run.ledger.overflowed |= unittest->blocks.overflowed;
    unittest->run.is_confirmed = unittest->run.is_quoting = true;
    free(name);
}

/* The message is what follows the frames of the last traceback. */
static void take_trace_line(struct unittest *unittest, const struct line *line)
{
    const char *text = line->text;
    if (scan(text, "Traceback (most recent")) {
        unittest->in_frames = true;
        unittest->in_message = false;
    } else if (unittest->in_frames && *text && text == line->body) {
        unittest->in_frames = false;
        unittest->in_message = true;
        buffer_truncate(&unittest->message, 0);
    } else if (scan(text, "Stdout:$") || scan(text, "Stderr:$")) {
        unittest->in_message = false;
    }
    if (unittest->in_message && unittest->message.length < RESULT_MESSAGE_LIMIT)
        buffer_printf(&unittest->message, "%s\n", text);
    excerpt_add_line(&unittest->trace, line, text);
}

/* ---- The summary ---- */

/* Finds the first entry of the process that ran this many tests: the first of all, or one that
 * follows an open test. */
static void find_start(struct unittest *unittest, int64_t ran)
{
    const struct ledger *ledger = &unittest->run.ledger;
    int64_t count = 0, best = INT64_MAX;
    const char *later = NULL;
    for (size_t i = ledger->entries.count;; i--) {
        struct entry *before = i ? ledger_at(ledger, i - 1) : NULL;
        if ((!before || before->mark == MARK_OPEN) && llabs(count - ran) < best) {
            best = llabs(count - ran);
            unittest->first = i;
            unittest->parent = before;
        }
        if (!before)
            break;
        /* A death that dots go on from was a child's, and no test of its own. */
        bool is_test =
            before->mark && !before->is_secondary &&
            (unittest->is_verbose ? before->result.name && !text_equal(before->result.name, later)
                                  : before->mark != MARK_OPEN);
        count += is_test;
        later = is_test ? before->result.name : later;
    }
    /* A verbose run died, and this summary is that of a later one in dots. */
    if (best && unittest->is_verbose && ledger->entries.count &&
        ledger_at(ledger, ledger->entries.count - 1)->mark == MARK_OPEN)
        unittest->first = ledger->entries.count;
}

static void apply_blocks(struct unittest *unittest)
{
    struct ledger *ledger = &unittest->run.ledger;
    size_t cursors[128];
    for (size_t i = 0; i < ARRAY_SIZE(cursors); i++)
        cursors[i] = unittest->first;
    close_block(unittest);
    for (size_t i = 0; i < unittest->blocks.entries.count; i++) {
        const struct entry *block = ledger_at(&unittest->blocks, i);
        struct entry *entry = unittest->is_verbose
                                  ? NULL
                                  : ledger_next_unnamed(ledger, &cursors[block->mark], block->mark);
        entry = entry ? entry : ledger_add(ledger, NULL, block->mark);
        entry->result.name = mem_strdup(block->result.name);
        entry->is_secondary = block->is_secondary;
        ledger_set_text(ledger, entry, block->result.message, block->result.detail);
    }
    ledger_free(&unittest->blocks);
}

static void apply_summary(struct unittest *unittest, const int64_t *counts)
{
    static const enum mark counted[] = {MARK_FAILED, MARK_ERROR, MARK_UNEXPECTED_PASS, MARK_SKIPPED,
                                        MARK_EXPECTED_FAILURE};
    struct ledger *ledger = &unittest->run.ledger;
    int64_t ran = unittest->ran - 1;
    leave_current(unittest);
    find_start(unittest, ran);
    unittest->is_verbose &= unittest->first < ledger->entries.count;
    size_t first = unittest->first;
    for (size_t i = first; i < ledger->entries.count; i++) {
        struct entry *entry = ledger_at(ledger, i);
        /* A traceback will say so if it failed, and says more than its output. */
        if (entry->mark == MARK_OPEN)
            entry->mark = unittest->is_verbose ? MARK_PASSED : MARK_DROPPED;
        if (entry->mark == MARK_PASSED || (mark_is_failing(entry->mark) && unittest->is_verbose))
            ledger_set_text(ledger, entry, NULL, NULL);
    }
    apply_blocks(unittest);
    for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
        ledger_settle(ledger, first, counted[i], counts[counted[i]]);
    ledger_fold(ledger, first);

    /* Passes are what is left, but skipped classes and subtests are counted and did not run. */
    int64_t passed = ran;
    for (size_t i = first; i < ledger->entries.count; i++) {
        const struct entry *entry = ledger_at(ledger, i);
        passed -= entry->mark && entry->mark != MARK_PASSED && !entry->is_secondary;
    }
    int64_t seen = (int64_t)ledger_count(ledger, first, MARK_PASSED);
    if (seen < passed || seen > passed + counts[MARK_SKIPPED])
        ledger_settle(ledger, first, MARK_PASSED, passed);
    unittest->has_summary = unittest->run.has_ended = unittest->run.is_confirmed = true;
}

/* A verdict right after a summary is that of the test whose child printed it. */
static bool take_parent_verdict(struct unittest *unittest, const struct line *line)
{
    struct ledger *ledger = &unittest->run.ledger;
    if (!*line->body || !unittest->parent || !unittest->is_verbose)
        return false;
    unittest->current = unittest->parent;
    unittest->parent = NULL;
    size_t count = ledger->entries.count;
    if (!take_verdict(unittest, line->body)) {
        unittest->current = NULL;
        return false;
    }
    for (size_t i = unittest->first; i < count; i++)
        ledger_at(ledger, i)->mark = MARK_DROPPED;
    unittest->has_summary = unittest->run.has_ended = unittest->run.is_quoting = false;
    unittest->first = 0;
    unittest->ran = 0;
    return true;
}

/* A summary that leaves out tracebacks already seen is one that a test printed. */
static bool take_result(struct unittest *unittest, const char *text)
{
    int64_t counts[128];
    char *whole =
        unittest->wrapped ? mem_printf("%s %s", unittest->wrapped, text) : mem_strdup(text);
    bool is_result = unittest_parse_result(whole, counts);
    bool is_broken = is_result && !unittest->wrapped && strchr(whole, '(') && !strchr(whole, ')');
    bool is_own = is_result && !is_broken &&
                  counts[MARK_FAILED] + counts[MARK_ERROR] + counts[MARK_UNEXPECTED_PASS] >=
                      (int64_t)unittest->blocks.entries.count;
    mem_replace(&unittest->wrapped, is_broken ? whole : NULL);
    free(whole);
    if (is_own)
        apply_summary(unittest, counts);
    return is_own || is_broken;
}

static bool take(struct run *run, const struct line *indented)
{
    const struct line inner = run_unindented(run, indented), *line = &inner;
    struct unittest *unittest = (struct unittest *)run;
    const char *text = line->body;
    struct unittest_id id;
    int64_t ran;
    if (run->has_ended)
        return take_parent_verdict(unittest, line);
    if (run->sees_header)
        return false;
    if (unittest->ran && take_result(unittest, text))
        return true;
    if (scan_number(text, "Ran %d test", &ran) && strstr(text, " in ")) {
        unittest->ran = ran + 1;
    } else if (unittest_parse_heading(text, &id)) {
        open_block(unittest, text, &id);
    } else if (unittest_is_rule(text)) {
        return unittest->block != NULL;
    } else if (unittest->block) {
        take_trace_line(unittest, line);
    } else if (!take_progress(unittest, line)) {
        unittest->is_noisy |= *text != '\0';
        return false;
    }
    return true;
}

/*
 * unittest prints neither that --failfast stopped it nor how many tests it has. A second failed
 * test, or a named pass after the first failure, proves that it continued. Unnamed passes prove
 * nothing, because they may have been appended to match the summary.
 */
static bool ends_at_first_failure(const struct ledger *ledger)
{
    bool has_failure = false;
    for (size_t i = 0; i < ledger->entries.count; i++) {
        const struct entry *entry = ledger_at(ledger, i);
        bool is_failing = mark_is_failing(entry->mark);
        if (has_failure && entry->result.name && !entry->is_secondary &&
            (is_failing || entry->mark == MARK_PASSED))
            return false;
        has_failure |= is_failing && entry->result.name;
    }
    return has_failure || ledger_count(ledger, 0, MARK_FAILED) ||
           ledger_count(ledger, 0, MARK_ERROR) || ledger_count(ledger, 0, MARK_UNEXPECTED_PASS);
}

static void finish(struct run *run)
{
    struct unittest *unittest = (struct unittest *)run;
    bool is_under_pytest = run->output.under_pytest;
    if (!unittest->has_summary) {
        bool is_in_dots =
            !unittest->is_verbose && !unittest->blocks.entries.count && !unittest->ran;
        if (is_in_dots && (run->is_confirmed || shows_death(unittest))) {
            is_under_pytest |= text_equal(unittest->expected, FORMAT_PYTEST);
            run->is_confirmed = true;
            add_unseen_test(unittest);
        }
        leave_current(unittest);
        apply_blocks(unittest);
        ledger_fold(&run->ledger, 0);
    }
    /* With -q, pytest's first line of dots is bare too. */
    if (is_under_pytest && !unittest->is_verbose && !unittest->has_summary)
        run->format = FORMAT_PYTEST;
    if (!unittest->has_summary || ledger_count(&run->ledger, 0, MARK_OPEN))
        run_note_stop(run, run->format + strlen("console-"));
    run->may_have_stopped = ends_at_first_failure(&run->ledger);
    free(unittest->wrapped);
    excerpt_free(&unittest->trace);
    buffer_free(&unittest->message);
}

const struct runner UNITTEST_RUNNER = {
    FORMAT_UNITTEST, sizeof(struct unittest), find_header, opens, take, finish,
};
