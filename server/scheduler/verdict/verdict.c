#include "server/scheduler/verdict/verdict.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/device.h"
#include "common/report/crash.h"
#include "common/util/buffer.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/scheduler/verdict/reruns.h"
#include "server/scheduler/verdict/test_names.h"
#include "server/scheduler/verdict/unmatched_expectations.h"

#define PYTEST_NO_TESTS 5
#define MAKE_FAILED 2

/* What is judged: the outcome of this attempt, and the results of the whole job. */
struct evidence {
    const struct suite_spec *suite;
    const struct outcome *outcome;
    const struct results *results;
    struct counts counts;
    struct mark_counts remarks;
    int64_t own_failures; /* in this attempt, excused or not */
    bool has_other_cause; /* its log shows an error that belongs to none of its tests */
};

static struct judgement decide(enum verdict verdict, const char *format, ...) PRINTF_LIKE(2);
static struct judgement decide(enum verdict verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct judgement judgement = {verdict, mem_vprintf(format, arguments)};
    va_end(arguments);
    return judgement;
}

static int64_t tests_run(const struct counts *counts)
{
    return counts->passed + counts->failed + counts->crashed;
}

/* The first test whose process died in it, or NULL. */
static const struct test_result *first_crash(const struct results *results)
{
    for (size_t i = 0; i < results->tests.count; i++) {
        if (test_result_is_crash(results->tests.items[i]))
            return results->tests.items[i];
    }
    return NULL;
}

static bool has_sanitizer_error(const struct evidence *evidence)
{
    return *evidence->outcome->sanitizer_error && !evidence->suite->allow_sanitizer_errors;
}

/* make exits with its own status, and prints that of the step that failed. */
static int runner_status(const struct outcome *outcome)
{
    bool is_makes = outcome->exit_status == MAKE_FAILED && outcome->make_status;
    return is_makes ? outcome->make_status : outcome->exit_status;
}

/* Whether a runner would exit so for its failed tests alone: most, CTest, Catch2, Cargo. */
static bool is_explained(const struct evidence *evidence)
{
    static const int usual[] = {1, 8, 42, 101};
    const struct outcome *outcome = evidence->outcome;
    if (!evidence->own_failures || *outcome->report_note || evidence->has_other_cause)
        return false;
    int status = runner_status(outcome);
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
        if (status == usual[i])
            return true;
    }
    /* TAP programs exit with their count, and a job without a runner is its own one test. */
    return status == evidence->own_failures || outcome->report == REPORT_NOT_EXPECTED;
}

/* Whether a runner that found no test would exit so. */
static bool allows_no_tests(const struct outcome *outcome)
{
    int status = runner_status(outcome);
    return !status || status == PYTEST_NO_TESTS || status == outcome->no_tests_status;
}

static struct judgement judge_none_ran(const struct evidence *evidence)
{
    enum verdict verdict = evidence->suite->allow_empty ? VERDICT_PASSED : VERDICT_EMPTY;
    struct judgement judgement =
        evidence->counts.skipped
            ? decide(verdict, "No test ran: %" PRId64 " skipped.", evidence->counts.skipped)
            : decide(verdict, "No test ran: the report lists none.");
    judgement.presence = TESTS_NONE;
    return judgement;
}

static struct judgement judge_pass(const struct evidence *evidence)
{
    int64_t passed = evidence->counts.passed;
    if (evidence->counts.flaky)
        return decide(VERDICT_PASSED, "%" PRId64 " test%s passed, %" PRId64 " of them flaky.",
                      passed, text_plural(passed), evidence->counts.flaky);
    return tests_run(&evidence->counts)
               ? decide(VERDICT_PASSED, "%" PRId64 " test%s passed.", passed, text_plural(passed))
               : decide(VERDICT_PASSED, "The command exited with status 0.");
}

/* The command exited by itself, so its status and its reports must both be clean. */
static struct judgement judge_exit(const struct evidence *evidence)
{
    const struct outcome *outcome = evidence->outcome;
    int64_t ran = tests_run(&evidence->counts);
    int64_t failed = evidence->counts.failed - evidence->remarks.expected;
    int status = outcome->exit_status;
    if (evidence->counts.crashed)
        return decide(VERDICT_CRASHED, "The test %s started and never ended (exit status %d).",
                      results_in_flight(evidence->results), status);
    const struct test_result *crash = first_crash(evidence->results);
    if (crash)
        return decide(VERDICT_CRASHED, "The test %s crashed (exit status %d).", crash->name,
                      status);
    if (failed)
        return decide(VERDICT_FAILED, "%" PRId64 " of %" PRId64 " test%s failed%s.", failed, ran,
                      text_plural(ran), status ? "" : ", although the exit status was 0");
    if (has_sanitizer_error(evidence))
        return decide(VERDICT_FAILED, "A sanitizer reported an error (exit status %d). %s.", status,
                      outcome->sanitizer_error);
    if (outcome->report == REPORT_COMPLETE && !ran && allows_no_tests(outcome))
        return judge_none_ran(evidence);
    if (status && *outcome->report_note)
        return decide(VERDICT_FAILED, "The command exited with status %d, and %s.", status,
                      outcome->report_note);
    if (status && !is_explained(evidence))
        return decide(VERDICT_FAILED, "The command exited with status %d%s.", status,
                      evidence->own_failures ? ", which its failed tests do not explain"
                      : ran                  ? ", although no test failed"
                                             : "");
    if (outcome->script_stopped_early && outcome->report != REPORT_NOT_EXPECTED)
        return decide(VERDICT_FAILED,
                      "A known failure ended the script, so its later commands never ran. Run the "
                      "tests last, or add '|| status=$?' to them and end with 'exit $status'.");
    if (outcome->report == REPORT_MISSING || outcome->report == REPORT_DAMAGED)
        return decide(outcome->report == REPORT_MISSING && !ran ? VERDICT_EMPTY : VERDICT_FAILED,
                      "The command exited with status 0, but %s.", outcome->report_note);
    /* A suite whose own tests pass may name files that only a failure leaves, such as dumps. */
    bool is_build = evidence->suite->dependants.count || outcome->report == REPORT_NOT_EXPECTED;
    if (is_build && *outcome->artifacts_note && !*outcome->artifacts.hex)
        return decide(VERDICT_FAILED, "The command exited with status 0, but left no artifacts.");
    return judge_pass(evidence);
}

static struct judgement judge_ending(const struct evidence *evidence)
{
    const struct outcome *outcome = evidence->outcome;
    const char *in_flight = results_in_flight(evidence->results);
    if (!in_flight && outcome->ending == ENDING_KILLED && !outcome->process_per_test &&
        first_crash(evidence->results))
        in_flight = first_crash(evidence->results)->name;
    const char *in_test = in_flight ? " in the test " : "";
    in_flight = in_flight ? in_flight : "";
    if (outcome->ending == ENDING_DECLINED)
        return decide(VERDICT_INFRA, "The device could not take the job. %s", outcome->note);
    if (*outcome->device.fault)
        return decide(VERDICT_INFRA, "The device is at fault, not the code. %s",
                      outcome->device.fault);
    if (*outcome->violation)
        return decide(VERDICT_FAILED, "The job failed because %s.", outcome->violation);
    switch (outcome->ending) {
    case ENDING_EXITED:
        return judge_exit(evidence);
    case ENDING_KILLED:
        return decide(VERDICT_CRASHED, "The command died of %s%s%s.", outcome->signal, in_test,
                      in_flight);
    case ENDING_TIMED_OUT:
        return decide(VERDICT_TIMEOUT, "The command was stopped at its timeout of %s%s%s.",
                      units_duration(evidence->suite->timeout).text, in_test, in_flight);
    case ENDING_NOT_STARTED:
        return decide(VERDICT_FAILED, "The command did not start: %s.", outcome->note);
    case ENDING_STOPPED:
        return decide(VERDICT_INFRA, "The job was stopped on its host.");
    default:
        return decide(VERDICT_INFRA, "The lab failed: %s.", outcome->note);
    }
}

/* ---- Marks ---- */

/* An entry excuses a wrong result, so never a crash, a timeout or a test that could not start. Nor
 * does it excuse collateral, which never really ran. */
static unsigned mark_for(const struct expectation *expectation, const struct test_result *test)
{
    enum test_status status = test->status;
    if (expectation && status == TEST_FAILED &&
        !(test->notes.marks & (MARK_COLLATERAL | MARK_CRASH)) &&
        !crash_is_timeout_or_not_run(test->message))
        return MARK_EXPECTED;
    return expectation && status == TEST_PASSED && !expectation->flaky ? MARK_STALE : 0;
}

static struct mark_counts mark(const struct trial *trial, struct results *results)
{
    struct vec applying = {0};
    struct mark_counts remarks = {0};
    bool held_device = !device_is_host(trial->attrs);
    expectations_for_device(&trial->suite->expectations, trial->attrs, &applying);
    for (size_t i = 0; i < results->tests.count; i++) {
        struct test_result *test = results->tests.items[i];
        unsigned *marks = &test->notes.marks;
        *marks &= ~(unsigned)(MARK_EXPECTED | MARK_STALE | (held_device ? 0 : MARK_NO_DEVICE));
        if (!test->unnamed)
            *marks |= mark_for(expectations_find(&applying, test->name), test);
        remarks.expected += (*marks & MARK_EXPECTED) != 0;
        remarks.stale += (*marks & MARK_STALE) != 0;
        remarks.no_device += (*marks & MARK_NO_DEVICE) != 0;
        remarks.collateral.failed += (*marks & MARK_COLLATERAL) && test->status == TEST_FAILED;
        remarks.collateral.crashed += (*marks & MARK_COLLATERAL) && test->status == TEST_CRASHED;
    }
    vec_free(&applying);
    return remarks;
}

static void add_count(struct buffer *reason, int64_t count, const char *one, const char *many)
{
    if (count)
        buffer_printf(reason, " %" PRId64 " %s.", count, count == 1 ? one : many);
}

/* more is further sentences, each after a space. */
static void add_remarks(struct judgement *judgement, const struct outcome *outcome,
                        const char *more)
{
    const struct device_report *device = &outcome->device;
    const struct mark_counts *remarks = &judgement->remarks;
    struct buffer reason = {0};
    buffer_printf(&reason, "%s%s", judgement->reason, more);
    add_count(&reason, remarks->collateral.failed + remarks->collateral.crashed,
              "failure is collateral of a device error",
              "failures are collateral of a device error");
    add_count(&reason, remarks->expected, "test failed as expected", "tests failed as expected");
    add_count(&reason, remarks->stale, "test that is expected to fail now passes: that is stale",
              "tests that are expected to fail now pass: that is stale");
    add_count(&reason, remarks->no_device,
              "test was skipped for lack of a device, yet the job had one",
              "tests were skipped for lack of a device, yet the job had one");
    if (*outcome->artifacts_note)
        buffer_printf(&reason, " Artifacts: %s.", outcome->artifacts_note);
    if (*device->events && judgement->verdict != VERDICT_PASSED)
        buffer_printf(&reason, " %s", device->events);
    if (device->leaked_memory)
        buffer_printf(&reason, " It left %s of device memory in use.",
                      units_size(device->leaked_memory).text);
    if (device->use == DEVICE_USE_NO && judgement->verdict == VERDICT_PASSED)
        buffer_add(&reason, " It was never seen to use its device.");
    free(judgement->reason);
    judgement->reason = buffer_take(&reason);
}

/* ---- The job as a test ---- */

static struct test_result as_one_test(const struct trial *trial, const struct results *results,
                                      const struct judgement *judgement)
{
    int64_t duration = trial->outcome->duration;
    struct test_result whole = {trial->suite->name, TEST_PASSED,
                                duration < DAY * 365 ? duration * 1000 : -1};
    if (judgement->verdict != VERDICT_PASSED) {
        whole.status = judgement->verdict == VERDICT_CRASHED ? TEST_CRASHED : TEST_FAILED;
        whole.message = judgement->reason;
        whole.detail = results->whole ? results->whole->detail : NULL;
        whole.notes = results->whole ? results->whole->notes : whole.notes;
    }
    whole.notes.marks |= MARK_WHOLE_JOB;
    return whole;
}

static bool is_one_test(const struct results *results)
{
    return results->tests.count == 1 &&
           (((const struct test_result *)results->tests.items[0])->notes.marks & MARK_WHOLE_JOB);
}

static bool ran_none(const struct judgement *judgement)
{
    return judgement->presence == TESTS_NONE || judgement->verdict == VERDICT_EMPTY;
}

/* Makes this attempt's results the job's. own is what the attempt comes to by itself. */
static void gather(const struct trial *trial, struct results *results, const struct judgement *own,
                   bool ended)
{
    const struct rerun_state *earlier = trial->earlier;
    bool has_tests = results->tests.count || ran_none(own);
    bool had_tests = earlier && !is_one_test(&earlier->results);
    /* If the job itself failed and now passes, that is a flake, whatever tests it has now. */
    if (!had_tests &&
        (!has_tests || (earlier && own->verdict == VERDICT_PASSED && !ran_none(own)))) {
        struct test_result whole = as_one_test(trial, results, own);
        results_add(results, &whole);
    }
    if (had_tests || (earlier && (ran_none(own) || map_get(&results->by_name, trial->suite->name))))
        reruns_merge(earlier, results, ended);
}

/* Whether an unexpected failure of a test has the cause that the log gives for the whole job. */
static bool is_cause_of_some_test(const struct results *results)
{
    int64_t signature = results->whole ? results->whole->notes.signature : 0;
    for (size_t i = 0; signature && i < results->tests.count; i++) {
        const struct test_result *test = results->tests.items[i];
        if (test->notes.signature == signature && test_result_counts_against(test))
            return true;
    }
    return false;
}

static void keep_whole_if_unexplained(const struct trial *trial, struct results *results,
                                      const struct judgement *judgement, bool tests_explain)
{
    struct test_result whole = as_one_test(trial, results, judgement);
    whole.notes.marks |= MARK_UNCOUNTED;
    if (tests_explain) /* a crash is then some test's */
        whole.status = TEST_FAILED;
    bool wanted = judgement->verdict > VERDICT_EMPTY && (!tests_explain || results->whole) &&
                  !map_get(&results->by_name, whole.name) &&
                  !(*trial->outcome->sanitizer_error && !*trial->outcome->violation &&
                    is_cause_of_some_test(results));
    results_set_whole(results, wanted ? &whole : NULL);
}

/* ---- Tests that never had their turn ---- */

struct coverage {
    bool complete;
    bool falls_short; /* even if nothing fails, the job cannot pass */
    int64_t unrun;
    int64_t known_unrun; /* the same, without a test that is only suspected */
};

/* After a crash or a stop in which every test failed, a rerun of just those would look like a whole
 * one. So one more test is assumed. */
static bool have_all_failed(const struct results *results)
{
    struct counts counts = results_count(results);
    return results->tests.count && !counts.passed && !counts.skipped;
}

/* own is of this attempt alone. ended says that it came to its proper end. */
static struct coverage find_coverage(const struct trial *trial, const struct evidence *own,
                                     bool ended)
{
    const struct outcome *outcome = trial->outcome;
    const struct rerun_state *earlier = trial->earlier;
    size_t count = own->results->tests.count;
    if (!earlier || is_one_test(&earlier->results)) {
        bool is_cut = first_crash(own->results) || outcome->ending == ENDING_KILLED ||
                      outcome->report == REPORT_DAMAGED || outcome->script_stopped_early;
        bool is_unsure = !ended && is_cut && !outcome->unrun && !outcome->tests_announced &&
                         have_all_failed(own->results);
        return (struct coverage){ended, outcome->unrun != 0, outcome->unrun + is_unsure,
                                 outcome->unrun};
    }
    if (earlier->complete)
        return (struct coverage){.complete = true};
    int64_t unrun = reruns_still_unrun(earlier, own->results);
    unrun = unrun > outcome->unrun ? unrun : outcome->unrun;
    bool falls_short = unrun || (!earlier->unrun && count < earlier->results.tests.count);
    bool may_be_assumed = earlier->unrun == 1 && have_all_failed(&earlier->results);
    return (struct coverage){ended && !falls_short, falls_short, unrun,
                             may_be_assumed ? outcome->unrun : unrun};
}

static struct judgement judge_shortfall(const struct trial *trial)
{
    if (trial->earlier && !trial->outcome->unrun)
        return decide(trial->earlier->verdict,
                      "The failed tests passed when run again, but the first attempt ended early "
                      "and the rerun did not make up for it. Have the command run every test when "
                      "it is run again.");
    return decide(trial->earlier ? trial->earlier->verdict : VERDICT_FAILED,
                  "The runner stopped early. Let it go on after a failure.");
}

/* Whether the attempt came to its proper end. A crash ends the run unless each test has its own
 * process, or the console shows that the runner went on. */
static bool has_ended(const struct evidence *own)
{
    const struct outcome *outcome = own->outcome;
    bool may_be_cut =
        first_crash(own->results) && !outcome->process_per_test && !outcome->tests_announced;
    return outcome->ending == ENDING_EXITED && !own->counts.crashed && !*outcome->report_note &&
           !outcome->unrun && !may_be_cut && !outcome->script_stopped_early;
}

/* What the verdict's own sentence leaves out. */
static void describe_rest(const struct trial *trial, const struct evidence *evidence,
                          const struct coverage *coverage, const char *reason, struct buffer *out)
{
    const struct outcome *outcome = trial->outcome;
    if (coverage->known_unrun)
        buffer_printf(out, " At least %" PRId64 " test%s never ran.", coverage->known_unrun,
                      text_plural(coverage->known_unrun));
    else if (outcome->report == REPORT_DAMAGED && outcome->ending == ENDING_EXITED &&
             !evidence->counts.crashed && !strstr(reason, outcome->report_note))
        buffer_printf(out, " Also, %s.", outcome->report_note);
    if (has_sanitizer_error(evidence) && !strstr(reason, outcome->sanitizer_error))
        buffer_printf(out, " A sanitizer reported an error. %s.", outcome->sanitizer_error);

    struct vec applying = {0};
    bool is_whole_suite = coverage->complete && trial->suite->shards <= 1 &&
                          tests_run(&evidence->counts) &&
                          !(is_one_test(evidence->results) && outcome->exit_status);
    expectations_for_device(&trial->suite->expectations, trial->attrs, &applying);
    unmatched_describe(&applying, evidence->results, is_whole_suite, out);
    vec_free(&applying);
}

struct judgement judge(const struct trial *trial, struct results *results)
{
    const struct outcome *outcome = trial->outcome;
    const struct rerun_state *earlier = trial->earlier;
    test_names_generalise(results, trial->attrs);
    struct evidence evidence = {trial->suite, outcome, results, results_count(results)};
    struct judgement judgement = judge_ending(&evidence);
    if (judgement.verdict == VERDICT_INFRA) {
        results_free(results);
        add_remarks(&judgement, outcome, "");
        return judgement;
    }

    bool ended = has_ended(&evidence);
    struct coverage coverage = find_coverage(trial, &evidence, ended);
    evidence.has_other_cause = results->tests.count && results->whole;
    evidence.own_failures =
        results->tests.count ? evidence.counts.failed : outcome->exit_status != 0;
    gather(trial, results, &judgement, ended);
    evidence.remarks = mark(trial, results);
    evidence.counts = results_count(results);
    if (earlier && is_one_test(&earlier->results) && ran_none(&judgement)) {
        free(judgement.reason);
        judgement = decide(earlier->verdict, "The rerun ran no test, so the first failure stands.");
    } else if (evidence.remarks.expected ||
               (earlier && (!is_one_test(results) || evidence.counts.flaky))) {
        free(judgement.reason);
        judgement = judge_ending(&evidence);
    }
    if (judgement.verdict == VERDICT_PASSED && coverage.falls_short) {
        free(judgement.reason);
        judgement = judge_shortfall(trial);
    }

    judgement.remarks = evidence.remarks;
    judgement.complete = coverage.complete;
    judgement.unrun = coverage.unrun;
    bool tests_explain =
        evidence.counts.failed + evidence.counts.crashed > evidence.remarks.expected;
    /* A rerun of the failed tests would leave out whatever caused these. */
    judgement.rerun_helps =
        tests_explain && !has_sanitizer_error(&evidence) && !*outcome->violation;
    if (tests_run(&evidence.counts) && !is_one_test(results))
        judgement.presence = TESTS_RAN;
    keep_whole_if_unexplained(trial, results, &judgement, tests_explain);
    struct buffer rest = {0};
    describe_rest(trial, &evidence, &coverage, judgement.reason, &rest);
    add_remarks(&judgement, outcome, buffer_text(&rest));
    buffer_free(&rest);
    return judgement;
}
