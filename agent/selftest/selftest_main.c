/* ci-selftest: the suite and the canary. See selftest.h. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/os/parent_watch.h"
#include "agent/selftest/measurements.h"
#include "agent/selftest/recorder.h"
#include "agent/selftest/selftest.h"
#include "agent/selftest/session.h"
#include "common/jobfile/job_env.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/util/digest.h"
#include "common/util/text.h"

#define NO_API "neither CUDA nor OpenCL reaches this device"
#define CANARY_PASSES "The canary passed."

struct request {
    bool canary;
    const char *results_file;
    const char *figures_file; /* may be NULL */
};

static const struct runner *const RUNNERS[] = {&CUDA_RUNNER, &OPENCL_RUNNER};

static const char *const WHY_SKIPPED[FEATURE_COUNT] = {
    [FEATURE_INT64] = "the device has no 64-bit integers",
    [FEATURE_FP64] = "the device has no double precision",
};

enum target { TARGET_HOST, TARGET_DEVICE, TARGET_UNREACHABLE };

/* The host's tests say nothing of a device, so they never stand in for one. */
static enum target find_target(void)
{
    const char *type = getenv(JOB_ENV_DEVICE_TYPE);
    if (text_equal(type, "host"))
        return TARGET_HOST;
    for (size_t i = 0; i < ARRAY_SIZE(RUNNERS); i++) {
        if (RUNNERS[i]->applies())
            return TARGET_DEVICE;
    }
    return type ? TARGET_UNREACHABLE : TARGET_HOST;
}

static bool test_host(struct recorder *recorder, const struct workload *workload, struct error *error)
{
    recorder_begin(recorder, "host", workload->name);
    return recorder_end(recorder, workload_test_host(workload, error), error, NULL);
}

/* ---- The suite ---- */

static void test_kernels(struct recorder *recorder, const struct session *session, uint64_t seed)
{
    const char *api = session->runner->api;
    struct error error;
    for (const struct workload *workload = WORKLOADS; workload->name; workload++) {
        if (session->lacks[workload->needs]) {
            recorder_skip(recorder, api, workload->name, WHY_SKIPPED[workload->needs]);
            continue;
        }
        recorder_begin(recorder, api, workload->name);
        recorder_end(recorder, session_test_workload(session, workload, seed, &error), &error, NULL);
    }
    recorder_begin(recorder, api, "memory_pattern");
    recorder_end(recorder, session_test_memory(session, seed, &error), &error, NULL);
}

static void measure(const struct session *session, json_t *all_figures)
{
    struct error error;
    json_t *figures = measurements_take(session, &error);
    if (!figures) {
        printf("%s was not measured: %s\n", session->runner->api, error.message);
        return;
    }
    char *words = measurements_describe(figures);
    printf("%s measured: %s\n", session->runner->api, words);
    free(words);
    json_object_set_new(all_figures, session->runner->api, figures);
}

static void test_device(struct recorder *recorder, const struct runner *runner, uint64_t seed,
                        json_t *figures)
{
    struct session session;
    struct buffer build_log = {0};
    struct error error;
    recorder_begin(recorder, runner->api, "compile");
    bool compiled = session_open(&session, runner, "kernels", &build_log, &error);
    if (recorder_end(recorder, compiled, &error, build_log.data))
        test_kernels(recorder, &session, seed);
    /* The speed of wrong answers is worth nothing. */
    if (!recorder->failed)
        measure(&session, figures);
    buffer_free(&build_log);
    free(session.state);
}

static bool test_each_api(struct recorder *recorder, const char *figures_file, struct error *error)
{
    int64_t seed = 0;
    if (!selftest_choose_seed(&seed, error))
        return false;
    printf(SELFTEST_SEED_NOTICE, seed);
    json_t *figures = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(RUNNERS); i++) {
        if (RUNNERS[i]->applies())
            test_device(recorder, RUNNERS[i], (uint64_t)seed, figures);
    }
    bool ok = !figures_file || json_write_file(figures_file, figures, error);
    json_decref(figures);
    return ok;
}

/* Returns an exit status, or -1 with an error. */
static int run_suite(struct recorder *recorder, const char *figures_file, struct error *error)
{
    switch (find_target()) {
    case TARGET_HOST:
        for (const struct workload *workload = WORKLOADS; workload->name; workload++)
            test_host(recorder, workload, error);
        break;
    case TARGET_DEVICE:
        if (!test_each_api(recorder, figures_file, error))
            return -1;
        break;
    case TARGET_UNREACHABLE:
        recorder_skip(recorder, "device", "compile", NO_API "; install its OpenCL driver to test it");
        break;
    }
    return recorder->failed ? EXIT_TESTS_FAILED : EXIT_PASSED;
}

/* ---- The canary ---- */

static int give_verdict(int status, const char *sentence)
{
    printf(SELFTEST_CANARY_VERDICT "%s\n", status, sentence);
    return status;
}

static int explain_canary(const char *api_title, const struct error *error)
{
    bool is_full = error->code == ERROR_CONFLICT;
    bool is_impossible = error->code == ERROR_REFUSED;
    char *cause = text_printable(error->message);
    char *sentence = mem_printf("The %s canary %s: %s.", api_title,
                                is_full         ? "got no device memory"
                                : is_impossible ? "cannot run"
                                                : "failed",
                                cause);
    int status = give_verdict(is_full         ? EXIT_CANARY_NO_MEMORY
                              : is_impossible ? EXIT_CANARY_IMPOSSIBLE
                                              : EXIT_TESTS_FAILED,
                              sentence);
    free(sentence);
    free(cause);
    return status;
}

static bool try_canary(struct recorder *recorder, const struct runner *runner, struct error *error)
{
    struct session session;
    struct buffer build_log = {0};
    recorder_begin(recorder, runner->api, CANARY_WORKLOAD.name);
    bool compiled = session_open(&session, runner, "canary", &build_log, error);
    bool passed = compiled && session_test_workload(&session, &CANARY_WORKLOAD, 0, error);
    recorder_end(recorder, passed, error, compiled ? NULL : build_log.data);
    buffer_free(&build_log);
    free(session.state);
    return passed;
}

/* Stops at the first API that fails: on a full card the next might fail in a less telling way. */
static int run_device_canary(struct recorder *recorder)
{
    struct error error = {0};
    const char *title = "";
    bool some_passed = false;
    for (size_t i = 0; i < ARRAY_SIZE(RUNNERS); i++) {
        if (!RUNNERS[i]->applies())
            continue;
        title = RUNNERS[i]->title;
        if (try_canary(recorder, RUNNERS[i], &error))
            some_passed = true;
        else if (error.code != ERROR_REFUSED)
            return explain_canary(title, &error);
    }
    return some_passed ? give_verdict(EXIT_PASSED, CANARY_PASSES) : explain_canary(title, &error);
}

static int run_canary(void)
{
    struct recorder recorder = {0};
    struct error error;
    enum target target = find_target();
    if (target == TARGET_DEVICE)
        return run_device_canary(&recorder);
    if (target == TARGET_HOST)
        return test_host(&recorder, &CANARY_WORKLOAD, &error)
                   ? give_verdict(EXIT_PASSED, CANARY_PASSES)
                   : explain_canary("host", &error);
    recorder_skip(&recorder, "device", CANARY_WORKLOAD.name, NO_API);
    return give_verdict(EXIT_CANARY_IMPOSSIBLE, "No canary is possible: " NO_API ".");
}

/* ---- The program ---- */

static int run(const struct request *request, struct error *error)
{
    if (request->canary)
        return run_canary();
    struct recorder recorder = {fopen(request->results_file, "we")};
    if (recorder.results) {
        int status = run_suite(&recorder, request->figures_file, error);
        fclose(recorder.results);
        /* A full disk must neither pass for a sick device nor hide one. */
        if (!recorder.write_errno || status != EXIT_PASSED)
            return status;
        errno = recorder.write_errno;
    }
    error_errno(error, "cannot write %s", request->results_file);
    return -1;
}

static bool parse_request(int argc, char **argv, struct request *request, struct error *error)
{
    if (argc == 2 && text_equal(argv[1], "--canary"))
        *request = (struct request){.canary = true};
    else if (argc == 2)
        *request = (struct request){.results_file = argv[1]};
    else if (argc == 4 && text_equal(argv[1], "--figures"))
        *request = (struct request){.figures_file = argv[2], .results_file = argv[3]};
    return request->canary || (request->results_file && *request->results_file != '-') ||
           error_set(error, ERROR_INVALID,
                     "this helper is run by ci-agent; use 'ci-agent selftest'");
}

int main(int argc, char **argv)
{
    struct request request = {0};
    struct error error;
    parent_watch_start();
    digest_init();
    int status = parse_request(argc, argv, &request, &error) ? run(&request, &error) : -1;
    if (status < 0)
        status = (int)error_report(&error, "ci-selftest");
    fflush(stdout);
    /* Without exit handlers, in which drivers hang or crash after a test that passed. */
    _exit(status);
}
