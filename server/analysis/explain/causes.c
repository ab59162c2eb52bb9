#include "server/analysis/explain/causes.h"

#include <stdlib.h>
#include <string.h>

#include "common/triage/describe.h"
#include "common/triage/phrase.h"
#include "common/util/text.h"

/* Signatures beyond this limit are merged into one finding. */
#define CAUSE_LIMIT 500

struct cause {
    struct triage triage;
    struct vec failures;
    bool stored;      /* the signature is in the database, so users can search for it */
    bool unexplained; /* no known cause matched, so the user must read the log */
};

static struct cause *cause_for(struct explain_context *context, const struct triage *triage)
{
    struct cause *cause = map_get_id(&context->causes, triage->signature);
    if (!cause) {
        cause = mem_alloc(sizeof(*cause));
        cause->triage = *triage;
        map_put_id(&context->causes, triage->signature, cause);
    }
    return cause;
}

static struct cause *plain_cause(struct explain_context *context, enum triage_kind kind,
                                 const char *sentence)
{
    struct triage triage;
    describe_cause(&triage, kind, sentence, sentence);
    return cause_for(context, &triage);
}

static void triage_stored_failure(struct explain_context *context, const struct failure *failure,
                                  struct triage *triage)
{
    json_t *texts = failure_texts(context->db, failure);
    if (failure->notes.marks & MARK_WHOLE_JOB)
        json_object_del(texts, "message");
    failure_triage_texts(failure->status, texts, triage);
    json_decref(texts);
}

static struct cause *stored_cause(struct explain_context *context, const struct failure *failure)
{
    int64_t signature = failure->notes.signature;
    struct cause *cause = map_get_id(&context->causes, signature);
    if (!cause && context->causes.count >= CAUSE_LIMIT)
        return plain_cause(context, TRIAGE_OTHER,
                           "Other failures, with too many different causes to list");
    if (!cause) {
        struct triage triage;
        triage_stored_failure(context, failure, &triage);
        triage.signature = signature;
        cause = cause_for(context, &triage);
    }
    cause->stored = true;
    return cause;
}

/* Returns the job's reason up to the first full stop or the test's name. The caller frees it. */
static char *shortened_reason(const struct job_result *job_result)
{
    const char *reason = job_result->reason;
    const char *end = strstr(reason, " in the test ");
    end = end ? end : strstr(reason, ". ");
    size_t length = end ? (size_t)(end - reason) : strlen(reason) - text_ends_with(reason, ".");
    return mem_strndup(reason, length);
}

/* Describes a job whose log shows no known cause by its verdict, plus an error line if any. */
static struct cause *cause_from_verdict(struct explain_context *context,
                                        const struct failure *failure)
{
    const struct job_result *job_result = failure->job_result;
    enum triage_kind kind = job_result->verdict == VERDICT_TIMEOUT   ? TRIAGE_TIMEOUT
                            : job_result->verdict == VERDICT_EMPTY   ? TRIAGE_EMPTY
                            : job_result->verdict == VERDICT_CRASHED ? TRIAGE_CRASH
                                                                     : TRIAGE_OTHER;
    struct triage logged = {0}, triage;
    if (kind == TRIAGE_OTHER)
        triage_stored_failure(context, failure, &logged);
    bool shows_error =
        phrases_find(logged.evidence, logged.evidence + strlen(logged.evidence),
                     PHRASES("error", "fail", "failed", "fatal", "mismatch", "not found"));
    char *sentence = shortened_reason(job_result);
    char *signature_text = mem_printf("%s %s", shows_error ? logged.signature_text : "", sentence);
    describe_cause(&triage, kind, signature_text, sentence);
    if (shows_error)
        memcpy(triage.evidence, logged.evidence, sizeof(triage.evidence));
    free(signature_text);
    free(sentence);
    struct cause *cause = cause_for(context, &triage);
    cause->unexplained = true;
    return cause;
}

static struct cause *cause_of_skip(struct explain_context *context, const struct failure *failure)
{
    struct triage triage;
    describe_cause(&triage, TRIAGE_NO_DEVICE_SKIP, "no device",
                   "Skipped for lack of a device, although the job held one");
    if (!map_get_id(&context->causes, triage.signature)) {
        struct triage skip;
        triage_stored_failure(context, failure, &skip);
        memcpy(triage.evidence, skip.evidence, sizeof(triage.evidence));
    }
    return cause_for(context, &triage);
}

static struct test_result as_result(const struct failure *failure)
{
    return (struct test_result){(char *)failure->name, failure->status,
                                .unnamed = !failure_is_named(failure)};
}

/* findings.h lists a crash as a finding of its own, besides its cause. */
static void add_to_crash_cause(struct explain_context *context, struct failure *failure,
                               const struct cause *cause)
{
    enum triage_kind kind = cause->triage.kind;
    if (failure->status == TEST_CRASHED && kind != TRIAGE_CRASH && kind != TRIAGE_TIMEOUT) {
        struct triage crash;
        describe_crash(&crash);
        vec_push(&cause_for(context, &crash)->failures, failure);
    }
}

static void assign_cause(struct explain_context *context, struct failure *failure,
                         struct cause *cause)
{
    struct test_result result = as_result(failure);
    /* A test that was stopped by a timeout did not crash, even if it also has another cause. */
    if (failure->job_result->verdict == VERDICT_TIMEOUT && cause->triage.kind != TRIAGE_TIMEOUT)
        result.status = TEST_FAILED;
    else
        add_to_crash_cause(context, failure, cause);
    vec_push(&cause->failures, failure);
    struct triage triage = cause->triage;
    /* Only absolute differences are stored, so the largest relative one is unknown. */
    triage.drift = (struct drift){failure->notes.drift > 0 ? failure->notes.drift : -1, -1};
    if (explain_includes(context, failure->job_result))
        findings_visit(&result, &triage, NULL, &context->findings);
}

/* Returns false if the fault that caused it is in no finding, as happens beyond CAUSE_LIMIT. */
static bool add_collateral(struct explain_context *context, struct failure *failure)
{
    const struct cause *cause = map_get_id(&context->causes, failure->notes.cause);
    const struct failure *fault =
        cause && cause->failures.count ? cause->failures.items[cause->failures.count - 1] : NULL;
    if (!fault || fault->job_result != failure->job_result || !cause->triage.sticky)
        return false;
    struct test_result result = as_result(failure), first = as_result(fault);
    if (failure->job_result->verdict == VERDICT_TIMEOUT)
        result.status = TEST_FAILED;
    else
        add_to_crash_cause(context, failure, cause);
    if (explain_includes(context, failure->job_result))
        findings_visit(&result, &cause->triage, &first, &context->findings);
    return true;
}

static bool has_no_known_cause(const struct failure *failure)
{
    struct triage crash;
    describe_crash(&crash);
    return failure->notes.kind == TRIAGE_OTHER || failure->notes.signature == crash.signature;
}

/* A timeout explains why the process was killed, but it does not explain a sanitizer's report. */
static bool is_process_crash(struct explain_context *context, const struct failure *failure)
{
    if (failure->notes.kind != TRIAGE_CRASH)
        return false;
    struct triage triage;
    triage_stored_failure(context, failure, &triage);
    return !triage.from_sanitizer;
}

static void add_failure(struct explain_context *context, struct failure *failure)
{
    bool is_job = failure->notes.marks & MARK_WHOLE_JOB;
    bool timed_out = failure->job_result->verdict == VERDICT_TIMEOUT &&
                     (is_job || failure->status == TEST_CRASHED);
    bool by_verdict = timed_out || (is_job && has_no_known_cause(failure));
    if (failure->status == TEST_SKIPPED) {
        assign_cause(context, failure, cause_of_skip(context, failure));
        return;
    }
    if (by_verdict)
        assign_cause(context, failure, cause_from_verdict(context, failure));
    if ((failure->notes.marks & MARK_COLLATERAL) && add_collateral(context, failure))
        return;
    if (!by_verdict || (!has_no_known_cause(failure) && !is_process_crash(context, failure)))
        assign_cause(context, failure, stored_cause(context, failure));
}

json_t *causes_find(struct explain_context *context)
{
    for (size_t i = 0; i < context->failures.count; i++)
        add_failure(context, context->failures.items[i]);
    return findings_to_json(&context->findings);
}

static void add_signal_note(const struct vec *failures, json_t *finding)
{
    const char *signal = NULL;
    for (size_t i = 0; i < failures->count; i++) {
        const char *own = ((const struct failure *)failures->items[i])->job_result->signal;
        if (i && !text_equal(signal, own))
            return;
        signal = own;
    }
    if (signal && !strstr(json_get_text_or(finding, "text", ""), signal))
        explain_add_note(finding, "The command died of %s.", signal);
}

static void add_known_failure_note(const struct vec *failures, json_t *finding)
{
    for (size_t i = 0; i < failures->count; i++) {
        const struct failure *failure = failures->items[i];
        if (failure->notes.marks & MARK_EXPECTED) {
            explain_add_note(
                finding, "%s is a known failure, but the tests that failed because of it are not.",
                failure->name);
            return;
        }
    }
}

void causes_resolve(struct explain_context *context, json_t *finding, struct vec *failures)
{
    struct strings signatures = {0}, stored = {0};
    json_get_strings(finding, "signatures", &signatures);
    for (size_t i = 0; i < signatures.count; i++) {
        int64_t signature = 0;
        text_to_int(signatures.items[i], &signature);
        const struct cause *cause = map_get_id(&context->causes, signature);
        if (!cause)
            continue;
        for (size_t j = 0; j < cause->failures.count; j++)
            vec_push(failures, cause->failures.items[j]);
        if (cause->stored)
            strings_add(&stored, signatures.items[i]);
        if (cause->unexplained)
            json_set_bool(finding, "unexplained", true);
    }
    json_set_strings(finding, "signatures", &stored);
    add_known_failure_note(failures, finding);
    const char *kind = json_get_text(finding, "kind");
    if (text_equal(kind, TRIAGE_KIND_NAMES[TRIAGE_CRASH]))
        add_signal_note(failures, finding);
    if (text_equal(kind, TRIAGE_KIND_NAMES[TRIAGE_EMPTY]))
        json_array_clear(json_object_get(finding, "tests"));
    strings_free(&signatures);
    strings_free(&stored);
}

const char *causes_attribute(const struct explain_context *context, const json_t *finding)
{
    const char *first =
        json_string_value(json_array_get(json_object_get(finding, "signatures"), 0));
    int64_t signature = 0;
    const struct cause *cause =
        first && text_to_int(first, &signature) ? map_get_id(&context->causes, signature) : NULL;
    return cause ? cause->triage.attribute : NULL;
}

static void free_cause(void *cause)
{
    vec_free(&((struct cause *)cause)->failures);
    free(cause);
}

void causes_free(struct explain_context *context)
{
    map_free(&context->causes, free_cause);
    findings_free(&context->findings);
}
