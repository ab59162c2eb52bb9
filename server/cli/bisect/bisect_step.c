#include "server/cli/bisect/bisect_step.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/result.h"
#include "common/protocol/verdict.h"
#include "common/util/text.h"

/* As for `git bisect run`. */
#define CANNOT_TEST_STATUS 125
#define RUN_LIMIT 3
#define TESTS_PER_PAGE 1000

/* ---- The kind of device ---- */

static const json_t *attrs_of(const json_t *device)
{
    return json_object_get(device, "attrs");
}

static char *kind_of(const json_t *attrs)
{
    return mem_printf("%s, %s, %s", device_name(attrs), json_get_text_or(attrs, "driver", "-"),
                      json_get_text_or(attrs, "platform", "-"));
}

/* Adds to kinds, and to choices the same with a device of each. */
static void list_kinds(const json_t *devices, const struct selector *selector,
                       struct strings *kinds, struct strings *choices)
{
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        if (text_equal(json_get_text(device, "state"), "retired") ||
            !selector_matches_json(selector, attrs_of(device)))
            continue;
        char *kind = kind_of(attrs_of(device));
        if (!strings_contain(kinds, kind)) {
            strings_add(kinds, kind);
            strings_take(choices,
                         mem_printf("id=%" PRId64 " (%s)", json_get_int(device, "id"), kind));
        }
        free(kind);
    }
}

bool bisect_step_choose_device_kind(struct bisect_context *trials)
{
    struct cli *cli = trials->cli;
    const struct suite_spec *suite =
        run_spec_suite(&trials->submission.spec, trials->submission.asked.items[0]);
    json_t *response = cli_get_devices(cli);
    if (!response)
        return false;
    struct strings kinds = {0}, choices = {0};
    list_kinds(json_object_get(response, "devices"), &suite->selector, &kinds, &choices);
    char *listed = strings_join(&choices, ", ");
    if (kinds.count == 1)
        trials->kind = mem_strdup(kinds.items[0]);
    else if (!kinds.count)
        error_set(&cli->error, ERROR_INVALID, "no device matches '%s'; see '" PROGRAM " devices'",
                  suite->selector.text);
    else
        error_set(&cli->error, ERROR_INVALID,
                  "'%s' matches %zu kinds of device; narrow --where to one, such as by %s",
                  suite->selector.text, kinds.count, listed);
    free(listed);
    strings_free(&kinds);
    strings_free(&choices);
    json_decref(response);
    return trials->kind != NULL;
}

/* ---- Judging a run ---- */

/* Of a job's tests that match the pattern, if there is one. */
struct tally {
    int64_t passed;
    int64_t collateral; /* failed, but through another test's fault */
    char *failure;      /* the first, as a reason */
};

static void count_test(const char *pattern, const json_t *test, struct tally *tally)
{
    const char *name = json_get_text_or(test, "name", "");
    const char *status = json_get_text_or(test, "status", "");
    if (json_get_bool(test, "whole_job") || (pattern && !test_name_matches(pattern, name)))
        return;
    if (text_equal(status, "passed") || text_equal(status, "flaky"))
        tally->passed++;
    else if (json_get_bool(test, "collateral"))
        tally->collateral++;
    else if (!text_equal(status, "skipped") && !tally->failure)
        tally->failure = mem_printf("%s %s", name, status);
}

static bool count_tests(struct cli *cli, const json_t *job, struct tally *tally)
{
    int64_t cursor = 0;
    do {
        json_t *page = cli_get(cli, "/api/v1/jobs/%" PRId64 "/tests?limit=%d&cursor=%" PRId64,
                               json_get_int(job, "id"), TESTS_PER_PAGE, cursor);
        if (!page)
            return false;
        const json_t *tests = json_object_get(page, "tests");
        for (size_t i = 0; i < json_array_size(tests); i++)
            count_test(cli->flags.test, json_array_get(tests, i), tally);
        /* For a whole suite, all that matters is whether any test ran. */
        bool enough = tally->failure || (!cli->flags.test && tally->passed);
        cursor = enough ? 0 : json_get_int(page, "next");
        json_decref(page);
    } while (cursor);
    return true;
}

/* Takes reason over, and keeps the result that has precedence. */
static void conclude(struct bisect_step *trial, enum step_result result, char *reason)
{
    if (result > trial->result) {
        trial->result = result;
        mem_replace(&trial->reason, reason);
    }
    free(reason);
}

static char *describe_job(const json_t *job)
{
    const char *reason = json_get_text_or(job, "reason", "");
    return mem_printf("job %" PRId64 " (%s), %s: %.*s", json_get_int(job, "id"),
                      json_get_text_or(job, "suite", ""), json_get_text_or(job, "verdict", ""),
                      (int)strlen(reason) - text_ends_with(reason, "."), reason);
}

static void judge_by_test(const char *pattern, const json_t *job, enum verdict verdict,
                          const struct tally *tally, struct bisect_step *trial)
{
    /* A job that was cut short may not have reached the one among several that fails. */
    bool cut_short = verdict == VERDICT_CRASHED || verdict == VERDICT_TIMEOUT;
    if (tally->failure)
        conclude(trial, STEP_BAD, mem_strdup(tally->failure));
    else if (tally->collateral)
        conclude(trial, STEP_SKIP, mem_strdup("an earlier test had ruined the device's context"));
    else if (cut_short && strpbrk(pattern, "*?"))
        conclude(trial, STEP_SKIP, describe_job(job));
    else if (tally->passed)
        conclude(trial, STEP_GOOD, NULL);
}

static bool judge_own_job(const struct bisect_context *trials, const json_t *job, enum verdict verdict,
                          struct bisect_step *trial)
{
    struct tally tally = {0};
    bool ok = count_tests(trials->cli, job, &tally);
    bool ran_tests = tally.passed || tally.failure || tally.collateral;
    trial->ran_tests |= ran_tests;
    if (trials->cli->flags.test)
        judge_by_test(trials->cli->flags.test, job, verdict, &tally, trial);
    else if (verdict == VERDICT_PASSED)
        conclude(trial, STEP_GOOD, NULL);
    else if (verdict == VERDICT_EMPTY ||
             (verdict == VERDICT_FAILED && trials->expect_tests && !ran_tests))
        conclude(trial, STEP_SKIP, describe_job(job));
    else
        conclude(trial, STEP_BAD, describe_job(job));
    free(tally.failure);
    return ok;
}

/* A new card or driver would make a change in the lab look like one in the code. */
static bool check_kind(const struct bisect_context *trials, const json_t *job)
{
    const json_t *attrs = attrs_of(json_object_get(job, "device"));
    char *kind = attrs ? kind_of(attrs) : NULL;
    bool same = !kind || text_equal(kind, trials->kind) ||
                error_set(&trials->cli->error, ERROR_UNREACHABLE,
                          "job %" PRId64 " ran on '%s', and the bisection began on '%s'; start "
                          "again, with --where narrowed to one",
                          json_get_int(job, "id"), kind, trials->kind);
    free(kind);
    return same;
}

static bool judge_job(const struct bisect_context *trials, const json_t *job, struct bisect_step *trial)
{
    enum verdict verdict = verdict_from_name(json_get_text(job, "verdict"));
    bool is_own = strings_contain(&trials->submission.asked, json_get_text_or(job, "suite", ""));
    if (is_own && !check_kind(trials, job))
        return false;
    if (verdict == VERDICT_BLOCKED)
        return true; /* its cause has a job of its own, or else judge_run() reports it */
    if (verdict == VERDICT_INFRA)
        conclude(trial, STEP_INFRA_ERROR, describe_job(job));
    else if (verdict_exit_status(verdict) == EXIT_NO_ANSWER)
        conclude(trial, STEP_NO_RESULT, describe_job(job));
    else if (verdict != VERDICT_PASSED &&
             (!is_own || json_get_int(job, "exit_status") == CANNOT_TEST_STATUS))
        conclude(trial, STEP_SKIP, describe_job(job));
    else if (is_own)
        return judge_own_job(trials, job, verdict, trial);
    return true;
}

static bool judge_run(const struct bisect_context *trials, const json_t *run, struct bisect_step *trial)
{
    const json_t *jobs = json_object_get(run, "jobs");
    const json_t *blocked = NULL, *red = NULL;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        enum verdict verdict = verdict_from_name(json_get_text(job, "verdict"));
        if (!judge_job(trials, job, trial))
            return false;
        blocked = verdict == VERDICT_BLOCKED ? job : blocked;
        red = verdict != VERDICT_PASSED ? job : red;
    }
    if (blocked && trial->result < STEP_SKIP)
        conclude(trial, STEP_NO_RESULT, describe_job(blocked));
    if (trial->result == STEP_NO_TESTS) {
        char *cause = red ? describe_job(red) : NULL;
        conclude(trial, STEP_SKIP,
                 mem_printf("no test that matches '%s' ran%s%s", trials->cli->flags.test,
                            cause ? " in " : "", cause ? cause : ""));
        free(cause);
    }
    return true;
}

/* ---- Running ---- */

static void say(struct cli *cli, int64_t run, const char *what, const char *reason)
{
    char *safe = text_printable(reason);
    fprintf(cli_message_stream(cli), "  run %" PRId64 " %s: %s\n", run, what, safe);
    fflush(cli_message_stream(cli));
    free(safe);
}

static void cancel(struct cli *cli, int64_t run)
{
    char *path = mem_printf("/api/v1/runs/%" PRId64 "/cancel", run);
    cli->interrupted = false; /* a second interrupt ends this call too */
    json_decref(cli_call(cli, (struct client_request){"POST", path}));
    cli->interrupted = true;
    free(path);
}

/* Takes run over, and returns it done; or NULL. */
static json_t *await(struct cli *cli, json_t *run)
{
    int64_t id = json_get_int(run, "id");
    for (bool explained = false; run && !json_get_text(run, "verdict");) {
        json_decref(run);
        run = cli_get(cli, "/api/v1/runs/%" PRId64 "?wait=%d", id, explained ? 30 : 5);
        const json_t *first = json_array_get(json_object_get(run, "jobs"), 0);
        if (!explained && text_equal(json_get_text(run, "state"), "queued"))
            say(cli, id, "waits", json_get_text_or(first, "reason", ""));
        explained = true;
    }
    if (!run && id && cli->interrupted)
        cancel(cli, id);
    return run;
}

bool bisect_step_run(struct bisect_context *trials, struct bisect_step *trial)
{
    struct cli *cli = trials->cli;
    for (int runs = 1;; runs++) {
        json_t *run = await(cli, submission_post(cli, trials->submission.body));
        mem_replace(&trial->reason, NULL);
        *trial = (struct bisect_step){.run = json_get_int(run, "id")};
        bool ok = run && judge_run(trials, run, trial);
        json_decref(run);
        if (!ok || (trial->result != STEP_INFRA_ERROR && trial->result != STEP_NO_RESULT))
            return ok;
        if (trial->result == STEP_NO_RESULT || runs == RUN_LIMIT)
            return error_set(&cli->error, ERROR_UNREACHABLE,
                             "the farm gave no answer in %s; see '" PROGRAM " show %" PRId64 "'",
                             trial->reason, trial->run);
        say(cli, trial->run, "met a lab fault, and is repeated", trial->reason);
    }
}
