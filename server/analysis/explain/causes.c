/* Groups a run's failures by their stored signatures. One failure's text speaks for each group. */
#include <stdlib.h>
#include <string.h>

#include "common/triage/describe.h"
#include "common/triage/phrase.h"
#include "common/util/text.h"
#include "server/analysis/explain/explain_context.h"

/* Signatures past this many are one finding, since nobody reads that far. */
#define CAUSE_LIMIT 500

struct cause {
    struct triage triage;
    struct vec failures;
    bool stored;      /* its signature is, so that it can be searched for */
    bool unexplained; /* only the log can say more */
};

static struct cause *cause_for(struct inquiry *inquiry, const struct triage *triage)
{
    struct cause *cause = map_get_id(&inquiry->causes, triage->signature);
    if (!cause) {
        cause = mem_alloc(sizeof(*cause));
        cause->triage = *triage;
        map_put_id(&inquiry->causes, triage->signature, cause);
    }
    return cause;
}

static struct cause *plain_cause(struct inquiry *inquiry, enum triage_kind kind,
                                 const char *sentence)
{
    struct triage triage;
    describe_cause(&triage, kind, sentence, sentence);
    return cause_for(inquiry, &triage);
}

static void triage_again(struct inquiry *inquiry, const struct failure *failure,
                         struct triage *triage)
{
    json_t *texts = failure_texts(inquiry->db, failure);
    bool is_job = failure->notes.marks & MARK_WHOLE_JOB;
    triage_result(
        &(struct test_result){.status = failure->status,
                              .message = is_job ? NULL : (char *)json_get_text(texts, "message"),
                              .detail = (char *)json_get_text(texts, "detail")},
        triage);
    json_decref(texts);
}

static struct cause *stored_cause(struct inquiry *inquiry, const struct failure *failure)
{
    int64_t signature = failure->notes.signature;
    struct cause *cause = map_get_id(&inquiry->causes, signature);
    if (!cause && inquiry->causes.count >= CAUSE_LIMIT)
        return plain_cause(inquiry, TRIAGE_OTHER, "Failed in yet other ways, too many to list");
    if (!cause) {
        struct triage triage;
        triage_again(inquiry, failure, &triage);
        triage.signature = signature;
        cause = cause_for(inquiry, &triage);
    }
    cause->stored = true;
    return cause;
}

/* How a job ended: its reason up to the full stop, or up to the name of the test in flight. */
static char *ending_of(const struct sample *sample)
{
    const char *reason = sample->reason;
    const char *end = strstr(reason, " in the test ");
    end = end ? end : strstr(reason, ". ");
    size_t length = end ? (size_t)(end - reason) : strlen(reason) - text_ends_with(reason, ".");
    return mem_strndup(reason, length);
}

/* For a job whose log shows no known cause. Its verdict says what happened, and a line may add. */
static struct cause *cause_from_verdict(struct inquiry *inquiry, const struct failure *failure)
{
    const struct sample *sample = failure->sample;
    enum triage_kind kind = sample->verdict == VERDICT_TIMEOUT   ? TRIAGE_TIMEOUT
                            : sample->verdict == VERDICT_EMPTY   ? TRIAGE_EMPTY
                            : sample->verdict == VERDICT_CRASHED ? TRIAGE_CRASH
                                                                 : TRIAGE_OTHER;
    struct triage logged = {0}, triage;
    if (kind == TRIAGE_OTHER)
        triage_again(inquiry, failure, &logged);
    bool tells = phrases_find(logged.evidence, logged.evidence + strlen(logged.evidence),
                              PHRASES("error", "fail", "failed", "fatal", "mismatch", "not found"));
    char *sentence = ending_of(sample);
    char *normal = mem_printf("%s %s", tells ? logged.signature_text : "", sentence);
    describe_cause(&triage, kind, normal, sentence);
    if (tells)
        memcpy(triage.evidence, logged.evidence, sizeof(triage.evidence));
    free(normal);
    free(sentence);
    struct cause *cause = cause_for(inquiry, &triage);
    cause->unexplained = true;
    return cause;
}

static struct cause *cause_of_skip(struct inquiry *inquiry, const struct failure *failure)
{
    struct triage triage;
    describe_cause(&triage, TRIAGE_NO_DEVICE_SKIP, "no device",
                   "Skipped for lack of a device, although the job held one");
    if (!map_get_id(&inquiry->causes, triage.signature)) {
        struct triage skip;
        triage_again(inquiry, failure, &skip);
        memcpy(triage.evidence, skip.evidence, sizeof(triage.evidence));
    }
    return cause_for(inquiry, &triage);
}

static struct test_result as_result(const struct failure *failure)
{
    return (struct test_result){(char *)failure->name, failure->status,
                                .unnamed = !failure_is_named(failure)};
}

/* findings.h lists a crash as a finding of its own, besides its cause. */
static void note_death(struct inquiry *inquiry, struct failure *failure, const struct cause *cause)
{
    enum triage_kind kind = cause->triage.kind;
    if (failure->status == TEST_CRASHED && kind != TRIAGE_CRASH && kind != TRIAGE_TIMEOUT) {
        struct triage death;
        describe_crash(&death);
        vec_push(&cause_for(inquiry, &death)->failures, failure);
    }
}

static void blame(struct inquiry *inquiry, struct failure *failure, struct cause *cause)
{
    struct test_result result = as_result(failure);
    /* What was stopped at a timeout did not die, whatever else it ran into. */
    if (failure->sample->verdict == VERDICT_TIMEOUT && cause->triage.kind != TRIAGE_TIMEOUT)
        result.status = TEST_FAILED;
    else
        note_death(inquiry, failure, cause);
    vec_push(&cause->failures, failure);
    struct triage triage = cause->triage;
    /* Only absolute differences are stored, so the largest relative one is unknown. */
    triage.drift = (struct drift){failure->notes.drift > 0 ? failure->notes.drift : -1, -1};
    if (inquiry_covers(inquiry, failure->sample))
        findings_visit(&result, &triage, NULL, &inquiry->findings);
}

/* False if the fault before it is in no finding, as past CAUSE_LIMIT. */
static bool add_collateral(struct inquiry *inquiry, struct failure *failure)
{
    const struct cause *cause = map_get_id(&inquiry->causes, failure->notes.cause);
    const struct failure *fault =
        cause && cause->failures.count ? cause->failures.items[cause->failures.count - 1] : NULL;
    if (!fault || fault->sample != failure->sample || !cause->triage.sticky)
        return false;
    struct test_result result = as_result(failure), first = as_result(fault);
    if (failure->sample->verdict == VERDICT_TIMEOUT)
        result.status = TEST_FAILED;
    else
        note_death(inquiry, failure, cause);
    if (inquiry_covers(inquiry, failure->sample))
        findings_visit(&result, &cause->triage, &first, &inquiry->findings);
    return true;
}

static bool says_nothing(const struct failure *failure)
{
    struct triage death;
    describe_crash(&death);
    return failure->notes.kind == TRIAGE_OTHER || failure->notes.signature == death.signature;
}

/* A timeout explains a crash that is the end of the process, but not a sanitizer's report. */
static bool is_process_crash(struct inquiry *inquiry, const struct failure *failure)
{
    if (failure->notes.kind != TRIAGE_CRASH)
        return false;
    struct triage triage;
    triage_again(inquiry, failure, &triage);
    return !triage.from_sanitizer;
}

static void add_failure(struct inquiry *inquiry, struct failure *failure)
{
    bool is_job = failure->notes.marks & MARK_WHOLE_JOB;
    bool timed_out =
        failure->sample->verdict == VERDICT_TIMEOUT && (is_job || failure->status == TEST_CRASHED);
    bool by_verdict = timed_out || (is_job && says_nothing(failure));
    if (failure->status == TEST_SKIPPED) {
        blame(inquiry, failure, cause_of_skip(inquiry, failure));
        return;
    }
    if (by_verdict)
        blame(inquiry, failure, cause_from_verdict(inquiry, failure));
    if ((failure->notes.marks & MARK_COLLATERAL) && add_collateral(inquiry, failure))
        return;
    if (!by_verdict || (!says_nothing(failure) && !is_process_crash(inquiry, failure)))
        blame(inquiry, failure, stored_cause(inquiry, failure));
}

json_t *causes_find(struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->failures.count; i++)
        add_failure(inquiry, inquiry->failures.items[i]);
    return findings_to_json(&inquiry->findings);
}

static void note_signal(const struct vec *failures, json_t *finding)
{
    const char *signal = NULL;
    for (size_t i = 0; i < failures->count; i++) {
        const char *own = ((const struct failure *)failures->items[i])->sample->signal;
        if (i && !text_equal(signal, own))
            return;
        signal = own;
    }
    if (signal && !strstr(json_get_text_or(finding, "text", ""), signal))
        finding_note(finding, "The command died of %s.", signal);
}

static void note_known_fault(const struct vec *failures, json_t *finding)
{
    for (size_t i = 0; i < failures->count; i++) {
        const struct failure *failure = failures->items[i];
        if (failure->notes.marks & MARK_EXPECTED) {
            finding_note(finding, "%s is a known failure, but the tests that it took down are not.",
                         failure->name);
            return;
        }
    }
}

void causes_resolve(struct inquiry *inquiry, json_t *finding, struct vec *failures)
{
    struct strings signatures = {0}, stored = {0};
    json_get_strings(finding, "signatures", &signatures);
    for (size_t i = 0; i < signatures.count; i++) {
        int64_t signature = 0;
        text_to_int(signatures.items[i], &signature);
        const struct cause *cause = map_get_id(&inquiry->causes, signature);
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
    note_known_fault(failures, finding);
    const char *kind = json_get_text(finding, "kind");
    if (text_equal(kind, TRIAGE_KIND_NAMES[TRIAGE_CRASH]))
        note_signal(failures, finding);
    if (text_equal(kind, TRIAGE_KIND_NAMES[TRIAGE_EMPTY]))
        json_array_clear(json_object_get(finding, "tests"));
    strings_free(&signatures);
    strings_free(&stored);
}

const char *causes_attribute(const struct inquiry *inquiry, const json_t *finding)
{
    const char *first =
        json_string_value(json_array_get(json_object_get(finding, "signatures"), 0));
    int64_t signature = 0;
    const struct cause *cause =
        first && text_to_int(first, &signature) ? map_get_id(&inquiry->causes, signature) : NULL;
    return cause ? cause->triage.attribute : NULL;
}

static void free_cause(void *cause)
{
    vec_free(&((struct cause *)cause)->failures);
    free(cause);
}

void causes_free(struct inquiry *inquiry)
{
    map_free(&inquiry->causes, free_cause);
    findings_free(&inquiry->findings);
}
