/*
 * Reads the Test Anything Protocol, including subtests and YAML blocks. A "point" is TAP's term for
 * an "ok" or "not ok" line. Only leaf tests count, and their names include their parents' names.
 * Each point is a separate test, even if another has the same description.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/console/console_run.h"
#include "common/util/text.h"

#define DEPTH_LIMIT 64

struct point {
    bool is_ok;
    int64_t number; /* 0 if it has none */
    const char *rest;
};

/* The state of one level of subtests, which is identified by its indentation. */
struct level {
    size_t indent;
    size_t first_entry;
    int64_t points;
    int64_t plan;         /* the N of "1..N", or -1 */
    char *started;        /* a subtest that was announced and has no point yet */
    char *buffered_point; /* a point that ended with "{", whose children follow it */
};

struct tap {
    struct console_run run;
    struct level levels[DEPTH_LIMIT];
    size_t depth;
    bool has_version, is_numbered, has_bailed, has_other_lines;
    size_t described_points; /* the number of points such as "ok - text" */
    /* The count of recent unnumbered points among numbered ones, and their first entry's index. */
    int64_t unnumbered;
    size_t first_unnumbered;

    struct result_entry *last; /* the test that following diagnostics belong to */
    struct excerpt diagnostics;
    struct buffer message;
    bool follows_point;
    bool in_yaml, in_literal, in_message;
    size_t yaml_indent, literal_indent;
};

static bool parse_point(const char *text, struct point *point)
{
    const char *rest = scan(scan_optional(text, "not "), "ok");
    if (!rest || (*rest && *rest != ' '))
        return false;
    *point = (struct point){*text == 'o', 0, scan(rest, "%_")};
    int64_t number;
    rest = scan_number(point->rest, "%d", &number);
    if (rest && (!*rest || strchr(" \t#:", *rest))) {
        point->number = number;
        point->rest = scan(rest, "%_");
    }
    return true;
}

static const char *after_plan(const char *text, int64_t *count)
{
    const char *rest = scan_number(text, "1..%d%_", count);
    return rest && (!*rest || *rest == '#') ? rest : NULL;
}

static const char *after_subtest(const char *text)
{
    const char *rest = scan(text, "# Subtest");
    return rest && !*rest ? rest : scan(rest, ":%_");
}

static const char *find_header(const struct line *line)
{
    const char *text = line->body + (*line->body == 'K');
    return scan(text, "TAP version %d$") ? line->text : NULL;
}

static enum run_start detect_start(const struct line *line)
{
    struct point point;
    bool looks_like_tap = after_plan(line->body, NULL) || after_subtest(line->body) ||
                          (parse_point(line->body, &point) && (point.number || *point.rest == '-'));
    return looks_like_tap ? START_POSSIBLE : START_NONE;
}

/* ---- Diagnostics ---- */

static void close_point(struct tap *tap)
{
    struct result_entry *entry = tap->last;
    if (entry && entry->mark == MARK_FAILED) {
        char *detail = excerpt_detail(&tap->diagnostics, NULL);
        if (entry->result.detail) {
            char *both = mem_printf("%s%s%s", detail, *detail ? "\n" : "", entry->result.detail);
            free(detail);
            detail = both;
        }
        result_list_set_text(&tap->run.list, entry,
                             tap->message.length ? tap->message.data : entry->result.message,
                             detail);
        free(detail);
    }
    tap->last = NULL;
    excerpt_clear(&tap->diagnostics);
    buffer_truncate(&tap->message, 0);
}

static void add_to_message(struct tap *tap, const char *text, size_t length)
{
    if (length && tap->message.length < RESULT_MESSAGE_LIMIT) {
        buffer_separate(&tap->message, "\n");
        buffer_append(&tap->message, text, length);
    }
}

static void read_yaml_key(struct tap *tap, const char *text, size_t indent)
{
    const char *value = scan(text, "%w:%_");
    if (!value)
        return;
    tap->in_literal = *value == '|' || *value == '>';
    tap->literal_indent = indent;
    tap->in_message = (scan(text, "message:") || scan(text, "error:")) && !tap->message.length;
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("'\"", *value) && value[length - 1] == *value;
    if (tap->in_message && !tap->in_literal)
        add_to_message(tap, value + is_quoted, length - (is_quoted ? 2 : 0));
    double milliseconds = scan(text, "duration_ms: %f$") ? strtod(value, NULL) : -1;
    if (tap->last && milliseconds >= 0 && milliseconds < 1e12)
        tap->last->result.microseconds = (int64_t)(milliseconds * 1000);
    /* Node reports an empty suite like a test. */
    if (tap->last && tap->last->mark == MARK_PASSED && scan(text, "type: 'suite'"))
        tap->last->mark = MARK_DROPPED;
}

/* Returns whether the line is in the YAML block. An unterminated block ends where the indentation
 * drops or TAP lines resume. */
static bool read_yaml(struct tap *tap, const struct line *line, size_t indent)
{
    struct point point;
    if (tap->in_literal && (!*line->body || indent > tap->literal_indent)) {
        if (tap->in_message)
            add_to_message(tap, line->body, strlen(line->body));
    } else if (text_equal(line->body, "...")) {
        tap->in_yaml = tap->in_literal = false;
        return true;
    } else if (*line->body && (indent < tap->yaml_indent || after_plan(line->body, NULL) ||
                               after_subtest(line->body) ||
                               (parse_point(line->body, &point) &&
                                (point.number || indent <= tap->yaml_indent)))) {
        tap->in_yaml = tap->in_literal = false;
        return false;
    } else {
        tap->in_literal = false;
        read_yaml_key(tap, line->body, indent);
    }
    excerpt_add_line(&tap->diagnostics, line,
                     line->text + (indent < tap->yaml_indent ? indent : tap->yaml_indent));
    return true;
}

static void read_comment(struct tap *tap, const struct line *line)
{
    static const char *const closing[] = {"Looks like", "not ok",  "ok ",
                                          "tests %d$",  "Totals:", NULL};
    const char *text = line->body + 1 + (line->body[1] == ' ');
    const char *words = scan(text, "%_");
    if (scan_any(words, closing))
        close_point(tap);
    if (!tap->last || tap->last->mark != MARK_FAILED) {
        test_output_add(&tap->run.output, line, text);
        return;
    }
    excerpt_add_line(&tap->diagnostics, line, text);
    /* These lines give the location of the failure. The others give the reason. */
    if (!scan(words, "Failed test") && !scan(words, "at %* line %d") && !scan(words, "(in test"))
        add_to_message(tap, words, strlen(words));
}

/* ---- Points and their levels ---- */

static void check_plan(struct tap *tap, const struct level *level)
{
    if (level->plan >= 0 && level->plan != level->points)
        console_run_set_incomplete(&tap->run,
                                   "its TAP plan is for %" PRId64 " tests, and %" PRId64 " ran",
                                   level->plan, level->points);
    console_run_add_unrun(&tap->run,
                          level->plan - level->points - (level->started && !tap->has_bailed));
}

static void prefix_with_parent(struct tap *tap, size_t first, const char *parent, enum mark mark)
{
    struct result_list *list = &tap->run.list;
    for (size_t i = first; i < list->entries.count; i++) {
        struct result_entry *entry = result_list_at(list, i);
        if (*parent && entry->result.name) {
            char *name =
                mem_printf("%.*s::%s", (int)text_truncated_length(parent, RESULT_NAME_LIMIT),
                           parent, entry->result.name);
            free(entry->result.name);
            entry->result.name = name;
        }
        if (mark == MARK_SKIPPED && entry->mark == MARK_FAILED)
            entry->mark = MARK_SKIPPED;
    }
}

/* Closes the levels deeper than `indent`. Returns the index of their first entry, or the entry
 * count if there is none. */
static size_t leave_levels(struct tap *tap, size_t indent)
{
    size_t first = tap->run.list.entries.count;
    while (tap->depth > 1 && tap->levels[tap->depth - 1].indent > indent) {
        struct level *level = &tap->levels[--tap->depth];
        first = level->first_entry;
        check_plan(tap, level);
        free(level->started);
        free(level->buffered_point);
    }
    return first;
}

static struct level *enter_level(struct tap *tap, size_t indent)
{
    struct level *level = &tap->levels[tap->depth - 1];
    if (indent > level->indent && tap->depth < DEPTH_LIMIT) {
        level = &tap->levels[tap->depth++];
        *level = (struct level){indent, tap->run.list.entries.count, .plan = -1};
    }
    return level;
}

/* Returns the description, which the caller frees. Sets *directive to its SKIP or TODO, or NULL. */
static char *split_description(const char *text, const char **directive)
{
    struct buffer name = {0};
    *directive = NULL;
    for (text = scan_optional(scan_optional(text, "-$"), "- "); *text; text++) {
        const char *word = *text == '#' ? scan(text + 1, "%_") : "";
        bool is_todo = strncasecmp(word, "todo", 4) == 0 && !isalnum((unsigned char)word[4]);
        if (is_todo || strncasecmp(word, "skip", 4) == 0) {
            *directive = word;
            break;
        }
        if (scan(word, "time="))
            break;
        text += *text == '\\' && (text[1] == '#' || text[1] == '\\');
        buffer_add_char(&name, *text);
    }
    char *trimmed = text_trimmed(buffer_text(&name), name.length);
    buffer_free(&name);
    return trimmed;
}

static void add_point(struct tap *tap, const struct point *point, size_t indent)
{
    struct result_list *list = &tap->run.list;
    size_t first_child = leave_levels(tap, indent);
    struct level *level = enter_level(tap, indent);
    const char *directive;
    char *name = split_description(point->rest, &directive);
    const char *reason = scan(scan_optional(scan(directive, "%w"), ":"), "%_");
    bool is_skip = directive && (tolower((unsigned char)*directive) == 's' || !point->is_ok);
    enum mark mark = is_skip ? MARK_SKIPPED : point->is_ok ? MARK_PASSED : MARK_FAILED;
    const char *own = *name ? name : level->started ? level->started : "";

    /* A parent counts as a test only if it failed and none of its children did. */
    bool is_leaf = first_child == list->entries.count;
    prefix_with_parent(tap, first_child, own, mark);
    if (is_leaf || (mark == MARK_FAILED && !result_list_count(list, first_child, MARK_FAILED))) {
        tap->last = result_list_add(list, *own ? own : NULL, mark);
        tap->last->is_distinct = true;
        if (mark == MARK_SKIPPED)
            result_list_set_text(list, tap->last, reason, NULL);
        else if (mark == MARK_FAILED)
            result_list_set_output(list, tap->last, &tap->run.output);
    }
    level->points++;
    mem_replace(&level->started, NULL);
    test_output_clear(&tap->run.output);
    free(name);
}

/* Drops the recent unnumbered points if the numbering leaves no room for them, because they were
 * then a test's output. `count` is the number of points implied by the next number or the plan. */
static void resolve_unnumbered(struct tap *tap, int64_t count)
{
    struct level *top = &tap->levels[0];
    struct result_list *list = &tap->run.list;
    if (tap->unnumbered && count == top->points - tap->unnumbered) {
        close_point(tap);
        for (size_t i = tap->first_unnumbered; i < list->entries.count; i++)
            result_list_at(list, i)->mark = MARK_DROPPED;
        top->points = count;
        tap->run.has_ended = false;
    }
    tap->unnumbered = 0;
}

/* Returns whether a top-level point continues this run. */
static bool continues_run(struct tap *tap, const struct point *point)
{
    const struct level *top = &tap->levels[0];
    bool restarts = point->number == 1 && top->points && (top->plan < 0 || tap->run.has_ended);
    tap->run.has_ended |= restarts;
    if (tap->run.is_interrupted)
        return point->number == top->points + 1;
    bool is_distinctive = *point->rest == '-' || !point->is_ok;
    if (!point->number)
        return tap->is_numbered ? !tap->run.has_ended && is_distinctive
                                : !tap->run.has_ended || is_distinctive;
    return !restarts && (!tap->run.has_ended || point->number == top->points + 1);
}

/* One "ok" or "1..5" may be chance. Points that are in sequence or match the plan confirm a run. */
static void update_confirmation(struct tap *tap, const struct point *point)
{
    const struct level *top = &tap->levels[0];
    const struct level *level = &tap->levels[tap->depth - 1];
    bool is_in_order = point && point->number == level->points;
    bool is_described = point && (*point->rest == '-' || *point->rest == '#');
    tap->described_points += is_described;
    tap->run.is_confirmed |=
        (is_in_order && (top->plan > 0 || level->points > 1 || is_described)) ||
        tap->described_points > 1 ||
        (top->plan > 0 && (tap->described_points || (top->points > 1 && !tap->has_other_lines))) ||
        (top->plan > 0 && top->plan == top->points && (tap->is_numbered || !tap->has_other_lines));
    tap->run.has_ended = top->plan >= 0 && top->points >= top->plan;
}

static bool read_plan(struct tap *tap, int64_t count, const char *rest, size_t indent)
{
    struct level *top = &tap->levels[0];
    if (indent <= top->indent && top->plan >= 0) {
        tap->run.has_ended = true;
        return false;
    }
    leave_levels(tap, indent);
    struct level *level = enter_level(tap, indent);
    if (level == top)
        resolve_unnumbered(tap, count);
    level->plan = count;
    tap->run.is_confirmed |= !count && level == top && (!*rest || strcasestr(rest, "skip"));
    update_confirmation(tap, NULL);
    return true;
}

static bool read_point_line(struct tap *tap, const struct line *line, size_t indent)
{
    struct point point;
    struct level *top = &tap->levels[0];
    struct level *buffered_level = NULL;
    for (size_t i = 0; i < tap->depth && text_equal(line->body, "}"); i++)
        buffered_level = tap->levels[i].buffered_point && tap->levels[i].indent == indent
                             ? &tap->levels[i]
                             : buffered_level;
    if (!parse_point(buffered_level ? buffered_level->buffered_point : line->body, &point))
        return false;
    bool is_top = indent <= top->indent;
    if (point.number)
        resolve_unnumbered(tap, is_top ? point.number - 1 : top->points);
    if (is_top ? !continues_run(tap, &point)
               : tap->run.has_ended || (!point.number && tap->is_numbered))
        return false;
    close_point(tap);
    if (!buffered_level && text_ends_with(line->body, " {")) {
        struct level *level = enter_level(tap, indent);
        free(level->buffered_point);
        level->buffered_point = text_trimmed(line->body, strlen(line->body) - 1);
        return true;
    }
    if (!point.number && tap->is_numbered && !tap->unnumbered++)
        tap->first_unnumbered = tap->run.list.entries.count;
    tap->is_numbered |= point.number != 0;
    add_point(tap, &point, indent);
    update_confirmation(tap, &point);
    if (buffered_level)
        mem_replace(&buffered_level->buffered_point, NULL);
    tap->follows_point = true;
    return true;
}

static bool read_protocol_line(struct tap *tap, const struct line *line, size_t indent)
{
    int64_t count;
    const char *rest;
    bool is_active = !tap->run.has_ended && !tap->run.is_interrupted;
    if (find_header(line)) {
        bool is_first = !tap->has_version && !tap->levels[0].points && tap->levels[0].plan < 0;
        tap->has_version = true;
        tap->run.is_confirmed |= is_first;
        tap->run.has_ended |= !is_first && indent <= tap->levels[0].indent;
        return !tap->run.has_ended;
    }
    if (is_active && (rest = after_plan(line->body, &count)))
        return read_plan(tap, count, rest, indent);
    if (is_active && (rest = after_subtest(line->body))) {
        close_point(tap);
        leave_levels(tap, indent);
        mem_replace(&enter_level(tap, indent)->started, rest);
        return true;
    }
    if (!tap->run.is_interrupted && (rest = scan(line->body, "Bail out!%_"))) {
        console_run_set_incomplete(&tap->run, "its TAP bails out%s%.200s", *rest ? ": " : "", rest);
        tap->run.is_confirmed = tap->run.has_ended = tap->has_bailed = true;
        return true;
    }
    return !tap->has_bailed && read_point_line(tap, line, indent);
}

static bool read_line(struct console_run *run, const struct line *line)
{
    struct tap *tap = (struct tap *)run;
    size_t indent = (size_t)(line->body - line->text);
    bool follows_point = tap->follows_point;
    run->is_showing_output = true;
    tap->follows_point = false;
    if (!tap->depth)
        tap->levels[tap->depth++] = (struct level){indent, .plan = -1};
    /* The log started inside a subtest. */
    if (indent < tap->levels[0].indent && tap->depth < DEPTH_LIMIT && detect_start(line)) {
        memmove(tap->levels + 1, tap->levels, tap->depth++ * sizeof(tap->levels[0]));
        tap->levels[0] = (struct level){indent, .plan = -1};
        run->has_ended = false;
    }

    if (tap->in_yaml && read_yaml(tap, line, indent))
        return true;
    if (follows_point && text_equal(line->body, "---")) {
        tap->in_yaml = true;
        tap->yaml_indent = indent;
        return true;
    }
    if (read_protocol_line(tap, line, indent))
        return true;
    bool is_comment = *line->body == '#' && !run->is_interrupted && !after_subtest(line->body);
    if (is_comment)
        read_comment(tap, line);
    tap->follows_point = follows_point && (is_comment || !*line->body);
    tap->has_other_lines |= !is_comment && *line->body;
    return is_comment && run->is_confirmed;
}

static void finish(struct console_run *run)
{
    struct tap *tap = (struct tap *)run;
    const struct level *top = &tap->levels[0];
    struct level *deepest = &tap->levels[tap->depth - 1];
    close_point(tap);
    if (deepest->started && !tap->has_bailed) {
        struct result_entry *entry =
            result_list_add(&run->list, *deepest->started ? deepest->started : NULL, MARK_OPEN);
        result_list_set_output(&run->list, entry, &run->output);
        console_run_set_stopped(run, "its TAP");
    }
    for (size_t i = tap->depth - 1; i > 0; i--) {
        const char *parent = tap->levels[i - 1].started;
        prefix_with_parent(tap, tap->levels[i].first_entry, parent ? parent : "", MARK_OPEN);
    }
    check_plan(tap, top);
    run->has_test_count = top->plan >= 0;
    for (size_t i = 1; i < tap->depth; i++)
        check_plan(tap, &tap->levels[i]);
    console_run_add_unrun(run, tap->has_bailed && !run->unrun);
    if (top->plan < 0)
        console_run_set_incomplete(run, "its TAP ends without a plan");
    for (size_t i = 0; i < tap->depth; i++) {
        free(tap->levels[i].started);
        free(tap->levels[i].buffered_point);
    }
    excerpt_free(&tap->diagnostics);
    buffer_free(&tap->message);
}

const struct console_format TAP_CONSOLE = {"tap",        sizeof(struct tap), find_header,
                                           detect_start, read_line,          finish};
