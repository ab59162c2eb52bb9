#include "common/triage/triage.h"

#include <string.h>

#include "common/triage/describe.h"
#include "common/triage/phrase.h"
#include "common/util/text.h"

static bool recognise_rule(const char *text, bool strict, const char *output, struct triage *triage)
{
    struct matches matches;
    match_rules(text, strict, &matches);
    for (size_t i = 0; i < RULE_COUNT; i++) {
        if (matches.of[i].start) {
            describe_match(triage, &RULES[i], text, matches.of[i], output);
            return true;
        }
    }
    return false;
}

/* Sets *drift even if the values are too far apart to count as a known symptom. */
static bool recognise_numbers(const char *text, bool strict, struct triage *triage,
                              struct drift *drift)
{
    struct numeric_analysis numeric;
    numeric_analyse(text, strict, &numeric);
    if (numeric.symptom)
        describe_numbers(triage, text, &numeric);
    else if (drift->absolute < 0 && drift->relative < 0)
        *drift = numeric.drift;
    return numeric.symptom != NUMERIC_NOTHING;
}

static bool recognise(const char *text, const char *output, struct triage *triage,
                      struct drift *drift)
{
    return *text && (recognise_rule(text, false, output, triage) ||
                     recognise_numbers(text, false, triage, drift));
}

static bool recognise_exceptions(const struct extracted_messages *messages, const char *output,
                                 struct triage *triage, struct drift *drift)
{
    for (size_t i = 0; i < messages->count; i++) {
        if (recognise(buffer_text(&messages->exceptions[i]), output, triage, drift))
            return true;
    }
    return false;
}

/* Python raises the same error for any missing file. Only the statement that raised it shows that
 * the file was a program which subprocess tried to start. */
static bool recognise_failed_spawn(const struct extracted_messages *messages, struct triage *triage)
{
    static const char *const spawns[] = {"raise child exception type(",
                                         "self pid = os posix spawn(", NULL};
    const char *exception = buffer_text(&messages->exceptions[0]);
    const char *name = phrase_at(phrase_skip_blanks(exception),
                                 "file not found error: [errno 2] no such file or directory:");
    if (!name || !phrases_at(buffer_text(&messages->statement), spawns))
        return false;
    describe_missing_command(triage, exception, name);
    return true;
}

/* Recognises a failure by its source line. For example, "assert (0 <= a).all()" prints no values,
 * but shows that they were out of range. */
static bool recognise_statement(const struct extracted_messages *messages, struct triage *triage)
{
    if (recognise_failed_spawn(messages, triage))
        return true;
    const char *statement = buffer_text(&messages->statement);
    const char *end = statement + messages->statement.length;
    const char *exception = phrase_skip_blanks(buffer_text(&messages->exceptions[0]));
    if (!phrases_at(exception, PHRASES("assert", "assertion error")) ||
        !phrases_find(statement, end, PHRASES("all(")) ||
        !phrases_find(statement, end,
                      PHRASES("(0 <", ">= 0)", "> 0)", "< 1)", "<= 1)", "< 1.0)", "<= 1.0)")))
        return false;
    describe_numbers(triage, statement,
                     &(struct numeric_analysis){NUMERIC_OUT_OF_RANGE, statement, {-1, -1}});
    return true;
}

/* Returns the first exception in the chain, skipping KeyErrors. Those are usually cache misses
 * whose handlers did the work that really failed. */
static const char *root_cause(const struct extracted_messages *messages)
{
    size_t root = 0;
    while (root + 1 < messages->count &&
           phrase_at(phrase_skip_blanks(buffer_text(&messages->exceptions[root])), "key error"))
        root++;
    return buffer_text(&messages->exceptions[root]);
}

/* Returns the text that best describes an unrecognised failure. */
static const char *best_description(const struct extracted_messages *detail,
                                    const struct extracted_messages *message)
{
    static const char *const generic_messages[] = {
        "failed", "failure", "error", "collection failure", "test failed", "test setup failure",
        NULL};
    if (detail->count || message->count)
        return root_cause(detail->count ? detail : message);
    /* Rust names the thread, which is the test, and puts the message on the next line. */
    const char *panic = strstr(buffer_text(&detail->output), " panicked at ");
    const char *panic_end = panic ? phrase_line_end(panic) : NULL;
    if (panic && panic_end[-1] == ':' && *phrase_skip_blanks(panic_end))
        return phrase_skip_blanks(panic_end);
    const char *printed_message = phrase_skip_blanks(buffer_text(&message->output));
    const char *rest = phrases_at(printed_message, generic_messages);
    if (*printed_message && (!rest || *phrase_skip_blanks(rest)))
        return printed_message;
    const char *output = buffer_text(&detail->output);
    const char *error =
        phrases_find(output, output + detail->output.length,
                     PHRASES("error", "fail", "failed", "fatal", "mismatch", "expected"));
    return error ? phrase_line_start(output, error) : output;
}

static bool can_explain_crash(const struct triage *triage)
{
    return triage->kind >= TRIAGE_KERNEL_COMPILE && triage->kind <= TRIAGE_CRASH;
}

/* Returns the test's name, or NULL if the reader could only number it, as with progress dots. */
static const char *name_of(const struct test_result *result)
{
    bool has_name =
        result->name && !result->unnamed && !text_starts_with(result->name, "unnamed test ");
    return has_name ? result->name : NULL;
}

/* With at_start, a sanitizer's report counts only if the text starts with it. */
static bool recognise_sanitizer(const char *text, bool at_start, struct triage *triage)
{
    if (!text)
        return false;
    struct sanitizer_scan scan = {0};
    sanitizer_scan_write(&scan, text, strlen(text));
    const struct sanitizer_error *error = sanitizer_scan_finish(&scan);
    bool found = error && (error->starts_stream || !at_start);
    if (found)
        describe_sanitizer_error(triage, error);
    sanitizer_scan_free(&scan);
    return found;
}

/*
 * Finds the cause of one failure. The first of these steps that recognises something wins:
 * 1. The exceptions in the detail and the message, by rule and then by their numbers.
 * 2. The rest of the message, and then the source statement.
 * 3. The test's other output, by rule. This may also refine a crash or a generic fault.
 * 4. A sanitizer's report, and then the numbers in the output.
 * If none does, the failure is a plain crash or is described by its own text.
 */
static void triage_failure(const struct test_result *result,
                           const struct extracted_messages *detail,
                           const struct extracted_messages *message, struct triage *triage)
{
    bool crashed = result->status == TEST_CRASHED;
    const char *output = buffer_text(&detail->output);
    struct drift drift = {-1, -1};
    bool known = recognise_exceptions(detail, output, triage, &drift) ||
                 recognise_exceptions(message, output, triage, &drift) ||
                 recognise(buffer_text(&message->output), output, triage, &drift) ||
                 recognise_statement(detail, triage);

    /* The output may show why the process died, or which device fault a library encountered. */
    struct triage printed;
    bool should_check_output = !known || crashed || triage->kind == TRIAGE_CRASH ||
                               triage->merges_into == TRIAGE_DEVICE_FAULT;
    if (should_check_output && *output && recognise_rule(output, true, output, &printed) &&
        (!known || !printed.merges_into || printed.kind != triage->kind) &&
        (!known || triage->kind != TRIAGE_DEVICE_FAULT || printed.kind != TRIAGE_CRASH)) {
        *triage = printed;
        known = true;
    }
    /* A test's own failed assertion is more specific than a sanitizer's report in its output. */
    if (known ? triage->merges_into == TRIAGE_CRASH : crashed || !detail->count)
        known |= recognise_sanitizer(result->detail, false, triage);
    if (!known && !detail->count && *output)
        known = recognise_numbers(output, true, triage, &drift);

    if (crashed && !(known && can_explain_crash(triage))) {
        describe_crash(triage);
    } else if (!known) {
        describe_unknown(triage, best_description(detail, message), buffer_text(&detail->statement),
                         name_of(result));
        triage->drift = drift;
    }
}

void triage_result(const struct test_result *result, struct triage *triage)
{
    if (result->status == TEST_SKIPPED) {
        if (triage_skip_lacks_device(result->message))
            describe_cause(triage, TRIAGE_NO_DEVICE_SKIP, "no device",
                           "Skipped for lack of a device");
        else
            describe_cause(triage, TRIAGE_OTHER, "skipped", "Skipped");
        if (result->message)
            describe_evidence(triage, result->message, result->message);
        return;
    }
    /* The agent sends a sanitizer's report as the detail of the whole job, with no message. */
    if (!result->message && recognise_sanitizer(result->detail, true, triage))
        return;
    struct extracted_messages detail = {0}, message = {0};
    messages_extract(&detail, result->detail ? result->detail : "");
    messages_extract(&message, result->message ? result->message : "");
    triage_failure(result, &detail, &message, triage);
    messages_free(&detail);
    messages_free(&message);
}

/* Returns whether a matching row only restates an earlier one. `reported` has a bit per kind. */
static bool is_restatement(const struct rule *rule, unsigned reported)
{
    unsigned same = reported & 1U << rule->kind;
    switch (rule->kind) {
    case TRIAGE_DEVICE_FAULT:
        return same && !(rule->flags & RULE_STICKY);
    case TRIAGE_KERNEL_COMPILE:
    case TRIAGE_MISSING_MODULE:
        return same || (reported & 1U << TRIAGE_DRIVER_MISMATCH);
    case TRIAGE_CRASH:
        return same ||
               ((rule->flags & RULE_NOT_IN_EXCEPTION) && (reported & 1U << TRIAGE_DEVICE_FAULT));
    default:
        return same;
    }
}

/* Reports each cause in the text. Returns `reported` with the bits of their kinds added. */
static unsigned report_rule_matches(const char *text, unsigned reported, triage_found *found,
                                    void *context)
{
    struct matches matches;
    match_rules(text, true, &matches);
    for (size_t i = 0; i < RULE_COUNT; i++) {
        if (!matches.of[i].start || is_restatement(&RULES[i], reported))
            continue;
        struct triage triage;
        describe_match(&triage, &RULES[i], text, matches.of[i], text);
        found(&triage, context);
        reported |= 1U << triage.kind;
    }
    return reported;
}

/* Reports a failed comparison that was hidden by a known error in the same text. */
static void report_comparison(const char *text, const struct triage *first, triage_found *found,
                              void *context)
{
    if (!can_explain_crash(first))
        return;
    struct numeric_analysis numeric;
    numeric_analyse(text, true, &numeric);
    if (numeric.symptom == NUMERIC_SWAPPED || (numeric.symptom && numeric.has_labels)) {
        struct triage triage;
        describe_numbers(&triage, text, &numeric);
        found(&triage, context);
    }
}

void triage_log_text(const char *text, triage_found *found, void *context)
{
    struct extracted_messages messages = {0};
    struct triage triage;
    struct drift drift = {-1, -1};
    messages_extract(&messages, text);
    const char *output = buffer_text(&messages.output);

    unsigned reported = 0;
    if (messages.count) {
        if (!recognise_exceptions(&messages, output, &triage, &drift) &&
            !recognise_statement(&messages, &triage)) {
            describe_unknown(&triage, root_cause(&messages), buffer_text(&messages.statement),
                             NULL);
            triage.drift = drift;
        }
        found(&triage, context);
        /* No test boundary ends an exception here, so its text includes the output after it. */
        reported = report_rule_matches(
            buffer_text(&messages.exceptions[messages.count - 1]),
            messages.count == 1 ? 1U << triage.kind : ~(1U << TRIAGE_CRASH), found, context);
        report_comparison(buffer_text(&messages.exceptions[messages.count - 1]), &triage, found,
                          context);
        reported = messages.count == 1 ? reported : 1U << triage.kind;
    }
    if (*output) {
        report_rule_matches(output, reported, found, context);
        if (recognise_numbers(output, true, &triage, &drift))
            found(&triage, context);
    }
    messages_free(&messages);
}
