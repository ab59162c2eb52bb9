/* ci-farm bisect: finds the first bad commit of a test or suite on one kind of device. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/cli/bisect/candidates.h"
#include "server/cli/bisect/bisect_step.h"
#include "server/cli/commands/commands.h"
#include "server/cli/bisect/git_history.h"

#define ORIGIN "bisect"

static const char *const RESULT_NAMES[] = {
    [STEP_GOOD] = "good", [STEP_SKIP] = "skipped", [STEP_BAD] = "bad"};

struct bisection {
    struct cli *cli;
    struct git_history history;
    struct bisect_context trials;
    struct candidates candidates_left;
    char *good, *bad;     /* the two ends */
    struct strings bases; /* where good forked, if it is no ancestor of bad */
    const char *latest_good;
    json_t *steps;
};

static void say(struct cli *cli, const char *format, ...) PRINTF_LIKE(2);
static void say(struct cli *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = mem_vprintf(format, arguments);
    va_end(arguments);
    char *safe = text_printable(line);
    fprintf(cli_message_stream(cli), "%s\n", safe);
    fflush(cli_message_stream(cli));
    free(safe);
    free(line);
}

/* ---- Before any run ---- */

static bool check_suites(struct cli *cli, const struct submission *submission)
{
    const struct suite_spec *first = run_spec_suite(&submission->spec, submission->asked.items[0]);
    for (size_t i = 0; i < submission->asked.count; i++) {
        const struct suite_spec *suite =
            run_spec_suite(&submission->spec, submission->asked.items[i]);
        if (!text_equal(suite->base_name, first->base_name))
            return error_set(&cli->error, ERROR_INVALID,
                             "a bisection takes one suite; name one, such as '%s' or '%s'",
                             first->base_name, suite->base_name);
    }
    if (first->git.url || submission->spec.git.url)
        return error_set(&cli->error, ERROR_INVALID,
                         "the suite '%s' takes its source from 'git', so each commit would give "
                         "the same; use a job file without it",
                         first->name);
    return first->where ||
           error_set(&cli->error, ERROR_INVALID, "choose a kind of device with --where SELECTOR");
}

static bool prepare_submission(struct cli *cli, struct submission *submission)
{
    if (!submission_prepare(cli, submission) || !check_suites(cli, submission))
        return false;
    json_t *body = submission->body;
    for (size_t i = 0; i < submission->asked.count; i++) {
        json_t *suite =
            json_object_get(json_object_get(body, "suites"), submission->asked.items[i]);
        json_set_text(suite, "each", "kind");
    }
    /* With no branch, these runs are nobody's baseline and cancel none. */
    json_object_del(body, "branch");
    json_object_del(body, "cancel_older");
    json_set_text(body, "origin", ORIGIN);
    return true;
}

static char *resolve(struct bisection *bisection, const char *flag, const char *revision)
{
    /* In two steps, since a form such as ":/text" would take a suffix for more of its text. */
    char *object = revision[0] == '-' || revision[0] == '^'
                       ? NULL
                       : GIT_HISTORY_RUN(&bisection->history, "rev-parse", "--verify", revision);
    char *peeled = object ? mem_printf("%s^{commit}", object) : NULL;
    char *commit =
        peeled ? GIT_HISTORY_RUN(&bisection->history, "rev-parse", "--verify", peeled) : NULL;
    if (!commit)
        error_set(&bisection->cli->error, ERROR_INVALID,
                  "%s: this checkout has no commit '%s'; check the name, or fetch it", flag,
                  revision);
    free(peeled);
    free(object);
    return commit;
}

static bool find_range(struct bisection *bisection)
{
    struct cli *cli = bisection->cli;
    struct git_history *history = &bisection->history;
    bisection->good = resolve(bisection, "--good", cli->flags.good);
    bisection->bad = bisection->good ? resolve(bisection, "--bad", cli->flags.bad) : NULL;
    if (!bisection->bad)
        return false;
    char *bases = GIT_HISTORY_RUN(history, "merge-base", "--all", bisection->good, bisection->bad);
    if (!bases)
        return error_set(&cli->error, ERROR_INVALID,
                         "'%s' and '%s' share no history; in a shallow clone, run 'git fetch "
                         "--unshallow'",
                         cli->flags.good, cli->flags.bad);
    if (!text_equal(bases, bisection->good))
        strings_split(&bisection->bases, bases, '\n');
    free(bases);

    char *lines = GIT_HISTORY_RUN(history, "rev-list", "--topo-order", "--parents", bisection->bad,
                              "--not", bisection->good, "--");
    bool ok = lines && (*lines || error_set(&cli->error, ERROR_INVALID,
                                            "--bad %s does not come after --good %s; give the "
                                            "older commit as --good",
                                            cli->flags.bad, cli->flags.good));
    if (ok)
        candidates_read(&bisection->candidates_left, lines);
    free(lines);
    return ok;
}

/* ---- Testing commits ---- */

static json_t *describe_commit(struct bisection *bisection, const char *id)
{
    json_t *commit = json_object();
    char *text = GIT_HISTORY_RUN(&bisection->history, "log", "-1", "--no-show-signature",
                             "--encoding=UTF-8", "--format=%aI%n%an%n%s", id, "--");
    struct strings lines = {0};
    strings_split(&lines, text ? text : "", '\n');
    json_set_text(commit, "commit", id);
    json_set_text(commit, "subject", lines.count > 2 ? lines.items[2] : "");
    json_set_text(commit, "author", lines.count > 1 ? lines.items[1] : NULL);
    json_set_text(commit, "date", text ? lines.items[0] : NULL);
    strings_free(&lines);
    free(text);
    return commit;
}

static bool send_and_run(struct bisection *bisection, const char *id, struct bisect_step *trial)
{
    struct git_history *history = &bisection->history;
    json_t *body = bisection->trials.submission.body;
    size_t noted = history->absent.count;
    json_set_text(body, "commit", id);
    if (!git_history_upload(history, id, body, &trial->reason))
        return false;
    for (; noted < history->absent.count; noted++)
        say(bisection->cli, "  the submodule %s is not checked out here, so it is left empty",
            history->absent.items[noted]);
    trial->result = STEP_SKIP;
    return trial->reason || bisect_step_run(&bisection->trials, trial);
}

/* role says why the commit is tested. Returns the step, which steps owns; or NULL. */
static const json_t *test(struct bisection *bisection, const char *id, const char *role,
                          enum step_result *result)
{
    struct bisect_step trial = {0};
    json_t *step = describe_commit(bisection, id);
    say(bisection->cli, "Testing %.10s %s (%s)", id, json_get_text(step, "subject"), role);
    bool ok = send_and_run(bisection, id, &trial);
    if (ok) {
        *result = trial.result;
        bisection->trials.expect_tests |= trial.ran_tests && text_equal(id, bisection->bad);
        json_set_text(step, "result", RESULT_NAMES[trial.result]);
        json_set_text(step, "reason", trial.reason);
        struct buffer line = {0};
        buffer_add(&line, RESULT_NAMES[trial.result]);
        if (trial.run) {
            json_set_int(step, "run", trial.run);
            buffer_printf(&line, " in run %" PRId64, trial.run);
        }
        say(bisection->cli, "  %s%s%s", line.data, trial.reason ? ": " : "",
            trial.reason ? trial.reason : "");
        buffer_free(&line);
        json_array_append(bisection->steps, step);
    }
    json_decref(step);
    free(trial.reason);
    return ok ? step : NULL;
}

static bool check_end(struct bisection *bisection, const char *id, const char *revision,
                      enum step_result wanted)
{
    enum step_result result;
    const json_t *step =
        test(bisection, id, wanted == STEP_BAD ? "the bad end" : "the good end", &result);
    if (!step || result == wanted)
        return step != NULL;
    struct error *error = &bisection->cli->error;
    const char *flag = RESULT_NAMES[wanted];
    if (result == STEP_GOOD)
        return error_set(error, ERROR_INVALID,
                         "--bad %s passes on %s; check --where and --test, and whether the "
                         "failure is flaky or not yet committed",
                         revision, bisection->trials.kind);
    return error_set(
        error, ERROR_INVALID, "--%s %s %s: %s; %s", flag, revision,
        result == STEP_BAD ? "fails too" : "cannot be judged", json_get_text(step, "reason"),
        result == STEP_BAD ? "give an older commit" : "give a commit at which the test runs");
}

/* A good commit on another branch says nothing of the fork, if the mend came after it. */
static bool check_bases(struct bisection *bisection)
{
    for (size_t i = 0; i < bisection->bases.count; i++) {
        const char *base = bisection->bases.items[i];
        enum step_result result;
        if (!test(bisection, base, "where the two ends forked", &result))
            return false;
        if (result != STEP_GOOD)
            return error_set(&bisection->cli->error, ERROR_INVALID,
                             "the two ends forked at %.10s, which %s; give a good commit from "
                             "before it",
                             base, result == STEP_BAD ? "is bad already" : "cannot be judged");
    }
    return true;
}

static bool search(struct bisection *bisection)
{
    struct candidates *candidates_left = &bisection->candidates_left;
    for (struct candidate *next; (next = candidates_next(candidates_left));) {
        enum step_result result;
        char *role = mem_printf("%zu commits left", candidates_left->count);
        bool ok = test(bisection, next->id, role, &result);
        free(role);
        if (!ok) {
            const char *good = bisection->latest_good ? bisection->latest_good : bisection->good;
            say(bisection->cli, "To go on from here, give --good %.10s --bad %.10s.", good,
                candidates_left->bad->id);
            return false;
        }
        if (result == STEP_BAD) {
            candidates_mark_bad(candidates_left, next);
        } else if (result == STEP_GOOD) {
            candidates_mark_good(candidates_left, next);
            bisection->latest_good = next->id;
        } else {
            next->skipped = true;
        }
    }
    return true;
}

/* ---- The answer ---- */

/* The steps of the commits that are left, oldest first. Each of them has been tested. */
static json_t *list_candidates(const struct bisection *bisection)
{
    json_t *candidates = json_array();
    for (size_t i = bisection->candidates_left.all.count; i-- > 0;) {
        const struct candidate *candidate = bisection->candidates_left.all.items[i];
        for (size_t j = 0; !candidate->cleared && j < json_array_size(bisection->steps); j++) {
            json_t *step = json_array_get(bisection->steps, j);
            if (text_equal(json_get_text(step, "commit"), candidate->id))
                json_array_append(candidates, step);
        }
    }
    return candidates;
}

static void print_answer(struct cli *cli, const char *kind, const json_t *candidates)
{
    size_t count = json_array_size(candidates);
    putchar('\n');
    if (count == 1)
        say(cli, "The first bad commit on %s:", kind);
    else
        say(cli, "Skipped commits hide the first bad one on %s. It is one of these %zu:", kind,
            count);
    for (size_t i = 0; i < count; i++) {
        const json_t *step = json_array_get(candidates, i);
        say(cli, "%s %s", json_get_text(step, "commit"), json_get_text(step, "subject"));
        say(cli, "  %s, %.10s", json_get_text_or(step, "author", "-"),
            json_get_text_or(step, "date", "-"));
        say(cli, "  %s: %s", json_get_text(step, "result"), json_get_text(step, "reason"));
    }
    say(cli, "See '" PROGRAM " show %" PRId64 "'.",
        json_get_int(json_array_get(candidates, count - 1), "run"));
}

static int response(const struct bisection *bisection)
{
    struct cli *cli = bisection->cli;
    json_t *candidates = list_candidates(bisection);
    bool found = json_array_size(candidates) == 1;
    json_t *json = json_pack("{s:O*,s:o,s:s,s:O}", "first_bad",
                             found ? json_array_get(candidates, 0) : NULL, "candidates", candidates,
                             "kind", bisection->trials.kind, "steps", bisection->steps);
    if (cli->arguments.json)
        cli_print_json(cli, json);
    else
        print_answer(cli, bisection->trials.kind, candidates);
    json_decref(json);
    return found ? EXIT_PASSED : EXIT_TESTS_FAILED;
}

static bool bisect(struct bisection *bisection)
{
    struct cli *cli = bisection->cli;
    if (!prepare_submission(cli, &bisection->trials.submission) ||
        !git_history_open(&bisection->history, cli) || !find_range(bisection) || !cli_connect(cli) ||
        !bisect_step_choose_device_kind(&bisection->trials))
        return false;
    cli_catch_interrupts(cli);
    size_t count = bisection->candidates_left.count;
    say(cli, "Bisecting %zu commit%s on %s", count, text_plural((int64_t)count),
        bisection->trials.kind);
    return check_end(bisection, bisection->bad, cli->flags.bad, STEP_BAD) &&
           check_end(bisection, bisection->good, cli->flags.good, STEP_GOOD) &&
           check_bases(bisection) && search(bisection);
}

static int run_bisect(struct cli *cli)
{
    if (!cli->flags.good || !cli->flags.bad) {
        error_set(&cli->error, ERROR_INVALID,
                  "a bisection needs both ends; give --good REV and --bad REV");
        return COMMAND_FAILED;
    }
    struct bisection bisection = {cli, .trials = {cli}, .steps = json_array()};
    int status = bisect(&bisection) ? response(&bisection) : COMMAND_FAILED;
    if (status == COMMAND_FAILED && cli->interrupted) {
        json_t *json = json_pack("{s:s,s:O}", "error", "interrupted", "steps", bisection.steps);
        if (cli->arguments.json)
            cli_print_json(cli, json);
        json_decref(json);
        status = EXIT_INTERRUPTED;
    }
    json_decref(bisection.steps);
    strings_free(&bisection.bases);
    free(bisection.good);
    free(bisection.bad);
    candidates_free(&bisection.candidates_left);
    free(bisection.trials.kind);
    submission_free(&bisection.trials.submission);
    git_history_close(&bisection.history);
    return status;
}

static const struct field BISECT_FLAGS[] = {
    {"good", FIELD_TEXT, FLAG(good), .argument = "REV", .help = "a commit that passes"},
    {"bad", FIELD_TEXT, FLAG(bad), .argument = "REV", .help = "a later one that fails"},
    {"test", FIELD_TEXT, FLAG(test), .argument = "PATTERN",
     .help = "judge by these tests; default: the whole suite"},
    {WHERE_FLAG},
    {FILE_FLAG},
    {PROJECT_FLAG},
    {DEVICES_FLAG},
    {REPORT_FLAG},
    {ENV_FLAG},
    {SECRET_FLAG},
    {TIMEOUT_FLAG},
    {WAIT_FLAG},
    {RERUNS_FLAG},
    {PRIORITY_FLAG},
    {0},
};

const struct command BISECT_COMMAND = {
    "bisect",
    "find the first bad commit on a kind of device",
    {PROGRAM " bisect",
     "--good REV --bad REV --where SELECTOR [OPTIONS] [-f FILE] [SUITE]\n"
     "--good REV --bad REV --where SELECTOR [OPTIONS] -- COMMAND [ARG...]",
     "Finds the first commit at which a test or suite fails on one kind of device,\n"
     "skipping those that do not build or exit with 125. Your checkout is only read.\n"
     "Exit status: 0 found, 1 skips leave a range, 2 bad input, 3 no answer.",
     BISECT_FLAGS, .takes_json = true},
    -1,
    run_bisect,
};
