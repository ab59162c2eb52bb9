#include "server/cli/views/findings_view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/device.h"
#include "common/triage/findings.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define BRIEF_FINDINGS 3
#define FULL_FINDINGS 20
#define NAMES_SHOWN 3
#define JOBS_SHOWN 8
#define ALTERNATIVES_SHOWN 4
#define DIFFERENCES_SHOWN 6

struct view {
    struct buffer *out;
    bool colour;
};

/* Appends an indented row unless text is empty. Frees text. */
static void add_row(const struct view *view, const char *label, struct buffer *text)
{
    if (text->length) {
        buffer_add(view->out, "    ");
        style_add(view->out, view->colour && *label, STYLE_DIM, label);
        style_add(view->out, false, STYLE_PLAIN, text->data);
        buffer_add_char(view->out, '\n');
    }
    buffer_free(text);
}

static void add_text_row(const struct view *view, const char *label, const char *text)
{
    struct buffer row = {0};
    buffer_add(&row, text ? text : "");
    add_row(view, label, &row);
}

static void format_names(const json_t *names, struct buffer *row)
{
    size_t count = json_array_size(names);
    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        buffer_separate(row, ", ");
        buffer_add(row, name ? name : "?");
    }
    if (count > NAMES_SHOWN)
        buffer_printf(row, " and %zu more", count - NAMES_SHOWN);
}

static void add_names(const struct view *view, const char *label, const json_t *names)
{
    struct buffer row = {0};
    format_names(names, &row);
    add_row(view, label, &row);
}

/* Appends the job ids and the signature, with which the user can find logs and other runs. */
static void add_jobs_and_signature(const struct view *view, const json_t *finding)
{
    const json_t *jobs = json_object_get(finding, "jobs");
    const char *signature =
        json_string_value(json_array_get(json_object_get(finding, "signatures"), 0));
    size_t count = json_array_size(jobs);
    struct buffer row = {0};
    for (size_t i = 0; i < count && i < JOBS_SHOWN; i++) {
        buffer_separate(&row, ", ");
        buffer_printf(&row, "%" PRId64, (int64_t)json_integer_value(json_array_get(jobs, i)));
    }
    if (count > JOBS_SHOWN)
        buffer_printf(&row, " and %zu more", count - JOBS_SHOWN);
    add_row(view, count == 1 ? "Job: " : "Jobs: ", &row);
    add_text_row(view, "Signature: ", count ? signature : NULL);
}

static void add_only_on(const struct view *view, const json_t *finding)
{
    struct buffer row = {0};
    findings_format_only_on(finding, &row);
    add_row(view, "Only on: ", &row);
}

/* Appends a row for each group of tests that share the cause but fail on different devices. */
static void add_parts(const struct view *view, const json_t *parts)
{
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        struct buffer row = {0};
        format_names(json_object_get(part, "tests"), &row);
        buffer_add(&row, json_object_get(part, "only_on") ? ": only on "
                         : json_object_get(part, "differences")
                             ? ": no attribute separates the failing devices"
                             : ": passed on no device");
        findings_format_only_on(part, &row);
        add_row(view, "  ", &row);
    }
}

static void format_values(const json_t *difference, const char *side, struct buffer *row)
{
    const json_t *values = json_object_get(difference, side);
    bool is_size = text_equal(json_get_text(difference, "key"), "memory");
    size_t count = json_array_size(values);
    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++) {
        const char *value = json_string_value(json_array_get(values, i));
        int64_t bytes;
        buffer_printf(row, "%s%s", i ? "|" : "",
                      is_size && text_to_int(value, &bytes) ? units_size(bytes).text : value);
    }
    buffer_add(row, !count ? "none" : count > NAMES_SHOWN ? "|..." : "");
}

static void add_differences(const struct view *view, const json_t *differences)
{
    struct buffer row = {0};
    size_t count = json_array_size(differences);
    for (size_t i = 0; i < count && i < DIFFERENCES_SHOWN; i++) {
        const json_t *difference = json_array_get(differences, i);
        buffer_separate(&row, "; ");
        buffer_printf(&row, "%s ", json_get_text_or(difference, "key", "?"));
        format_values(difference, "failing", &row);
        buffer_add(&row, " / ");
        format_values(difference, "passing", &row);
    }
    if (count > DIFFERENCES_SHOWN)
        buffer_printf(&row, "; and %zu more", count - DIFFERENCES_SHOWN);
    add_row(view, "Failing / passing: ", &row);
}

static void add_alternatives(const struct view *view, const json_t *finding)
{
    const json_t *alternatives = json_object_get(finding, "or_only_on");
    size_t count = json_array_size(alternatives);
    struct buffer row = {0};
    for (size_t i = 0; i < count && i < ALTERNATIVES_SHOWN; i++) {
        buffer_separate(&row, "; ");
        findings_format_terms(json_array_get(alternatives, i), &row);
    }
    if (count > ALTERNATIVES_SHOWN)
        buffer_printf(&row, "; and %zu more", count - ALTERNATIVES_SHOWN);
    add_row(view, "Or equally: ", &row);

    const json_t *attrs = json_object_get(finding, "settled_by");
    if (attrs)
        buffer_printf(&row, "run on %s of %s, with --where id=%" PRId64, device_name(attrs),
                      json_get_text_or(attrs, "host", "another host"), json_get_int(attrs, "id"));
    add_row(view, "To tell which: ", &row);
}

/* Appends "kind, 3 tests: cause", and below it the line of output that shows the cause. */
static void add_heading(const struct view *view, const json_t *finding)
{
    const char *kind = json_get_text_or(finding, "kind", "other");
    const char *text = json_get_text_or(finding, "text", "");
    const char *evidence = json_get_text(finding, "evidence");
    size_t length = strlen(text), tests = json_array_size(json_object_get(finding, "tests"));
    bool ends_with_evidence =
        evidence && length > strlen(evidence) + 2 && text_ends_with(text, evidence);
    char *sentence = mem_strndup(text, ends_with_evidence ? length - strlen(evidence) - 2 : length);
    bool is_warning = text_equal(kind, "missing-module") || text_equal(kind, "no-device-skip");

    style_add(view->out, view->colour, is_warning ? STYLE_WARNING : STYLE_BAD, kind);
    if (tests > 1)
        buffer_printf(view->out, ", %zu tests", tests);
    buffer_add(view->out, ": ");
    style_add(view->out, view->colour, STYLE_BOLD, sentence);
    buffer_add_char(view->out, '\n');
    add_text_row(view, "", ends_with_evidence ? evidence : NULL);
    free(sentence);
}

static void add_finding(const struct view *view, const json_t *finding, enum findings_detail detail)
{
    const json_t *notes = json_object_get(finding, "notes");
    const json_t *tests = json_object_get(finding, "tests");
    add_heading(view, finding);
    add_only_on(view, finding);
    if (detail == FINDINGS_FULL) {
        add_alternatives(view, finding);
        add_differences(view, json_object_get(finding, "differences"));
    }
    for (size_t i = 0; i < json_array_size(notes); i++)
        add_text_row(view, "", json_string_value(json_array_get(notes, i)));
    if (json_array_size(tests) > 1 || !json_get_text(finding, "in_flight"))
        add_names(view, json_array_size(tests) == 1 ? "Test: " : "Tests: ", tests);
    if (detail == FINDINGS_BRIEF)
        return;
    add_parts(view, json_object_get(finding, "parts"));
    add_names(view, "Collateral: ", json_object_get(finding, "collateral"));
    add_jobs_and_signature(view, finding);
    add_text_row(view, "Next: ", json_get_text(finding, "next"));
}

void findings_view(const json_t *findings, enum findings_detail detail, struct buffer *out,
                   bool colour)
{
    struct view view = {out, colour};
    size_t count = json_array_size(findings);
    size_t limit = detail == FINDINGS_BRIEF ? BRIEF_FINDINGS : FULL_FINDINGS;
    for (size_t i = 0; i < count && i < limit; i++) {
        buffer_add(out, i && detail == FINDINGS_FULL ? "\n" : "");
        add_finding(&view, json_array_get(findings, i), detail);
    }
    if (count > limit)
        buffer_printf(out, "%sAnd %zu more finding%s%s.\n", detail == FINDINGS_FULL ? "\n" : "",
                      count - limit, text_plural((int64_t)(count - limit)),
                      detail == FINDINGS_FULL ? "; --json lists them all" : "");
}
