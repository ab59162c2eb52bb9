#include "tests/bench/synthetic_lab.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/digest.h"
#include "common/util/text.h"
#include "common/util/units.h"

/* How long commits, branches, test names and drivers last. */
#define RUNS_PER_COMMIT 16
#define RUNS_PER_BRANCH 96
#define RUNS_PER_EPOCH 256 /* a suite may be broken on main for part of each epoch */
#define RUNS_PER_NAME 20000
#define DRIVER_DAYS 70
#define FIRST_RUN 1000000000 /* run numbers in names count down from here */

static const struct kind {
    const char *model, *vendor, *api, *endian;
} KINDS[SYNTHETIC_KINDS] = {
    {"NVIDIA H100 80GB HBM3", "nvidia", "cuda", "little"},
    {"NVIDIA A100-SXM4-80GB", "nvidia", "cuda", "little"},
    {"NVIDIA L40S", "nvidia", "cuda", "little"},
    {"NVIDIA GeForce RTX 4090", "nvidia", "cuda", "little"},
    {"Tesla T4", "nvidia", "cuda", "little"},
    {"Tesla V100-SXM2-32GB", "nvidia", "cuda", "big"},
    {"AMD Instinct MI300X", "amd", "opencl", "little"},
    {"AMD Instinct MI210", "amd", "opencl", "little"},
    {"AMD Radeon RX 7900 XTX", "amd", "opencl", "little"},
    {"Intel Data Center GPU Max 1550", "intel", "opencl", "little"},
    {"Intel Arc A770 Graphics", "intel", "opencl", "little"},
    {"Apple M2 Ultra", "apple", "metal", "little"},
};

static const struct suite {
    const char *project, *name;
    int64_t tests, shards;
    bool gtest;
    bool swaps_bytes; /* some tests have always failed on big-endian hosts */
    bool anywhere;    /* it has one job, not one for each kind */
} SUITES[] = {
    {"tensor", "unit", 3000, 2},
    {"tensor", "autograd", 600, 1},
    {"tensor", "examples", 40, 1},
    {"blas", "level1", 250, 1, .gtest = true},
    {"blas", "level3", 900, 1, .gtest = true},
    {"fft", "accuracy", 500, 1, .gtest = true},
    {"fft", "plans", 120, 1, .gtest = true, .swaps_bytes = true},
    {"sparse", "solvers", 300, 1},
    {"sparse", "formats", 80, 1},
    {"bindings", "smoke", 25, 1, .anywhere = true},
};

/* The order in which projects submit runs. Most runs are small, as in a real lab. */
static const char *const PROJECT_ORDER[] = {
    "tensor", "bindings", "bindings", "blas", "bindings", "fft",     "bindings",
    "sparse", "bindings", "bindings", "blas", "bindings", "bindings"};

static const char *const OPERATIONS[] = {
    "gemm",   "axpy", "reduce_sum", "inclusive_scan", "transpose", "softmax",
    "conv2d", "sort", "layer_norm", "scatter_add",    "cholesky",  "index_select",
};
static const char *const TYPES[] = {"float16", "bfloat16", "float32", "float64", "complex64"};

enum fault { DRIFT, SHAPES, COMPILER, MEMORY, ILLEGAL_ADDRESS, SWAP, HANG };
static const char *const FAULTS[] = {
    [DRIFT] = "AssertionError: Not equal to tolerance rtol=1e-05, atol=0\n"
              "Mismatched elements: 212 / 4096 (5.18%)\nMax absolute difference: 0.00031\n"
              " x: array([1.50031, 2.25011, 3.12502], dtype=float32)\n"
              " y: array([1.5, 2.25, 3.125], dtype=float32)",
    [SHAPES] = "ValueError: operands could not be broadcast together with shapes (64,3) (64,)",
    [COMPILER] = "RuntimeError: clBuildProgram failed: BUILD_PROGRAM_FAILURE\n"
                 "kernel.cl:41:9: error: use of undeclared identifier 'tile'",
    [MEMORY] = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB",
    [ILLEGAL_ADDRESS] = "RuntimeError: CUDA error: an illegal memory access was encountered",
    [SWAP] = "AssertionError: Arrays are not equal\n"
             " x: array([16777216, 33554432, 50331648, 67108864], dtype=int32)\n"
             " y: array([1, 2, 3, 4], dtype=int32)",
    [HANG] = "TimeoutError: the stream did not drain within 30 s",
};

/* Returns a deterministic pseudo-random number for three inputs, using SplitMix64's mixing. */
static int64_t random_for(int64_t a, int64_t b, int64_t c)
{
    uint64_t bits = (uint64_t)a * 0x9e3779b97f4a7c15 + (uint64_t)b * 0xd1b54a32d192ed03 +
                    (uint64_t)c * 0x8cb92ba72f3d8dd7 + 1;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (int64_t)((bits ^ bits >> 31) >> 1);
}

#define PICK(array, seed) ((array)[(size_t)(seed) % ARRAY_SIZE(array)])

/* ---- Devices ---- */

json_t *synthetic_lab_inventory(int kind, int64_t days_ago)
{
    const struct kind *card = &KINDS[kind];
    int64_t later_upgrades = (days_ago + 5 * (int64_t)kind) / DRIVER_DAYS;
    char *driver = mem_printf("%" PRId64 ".54.15", 580 - later_upgrades);
    json_t *devices = json_array();
    for (int i = 0; i < SYNTHETIC_CARDS; i++) {
        json_t *attrs = json_pack("{s:s, s:s, s:s, s:s, s:[s], s:s, s:I, s:s, s:s}", "type", "gpu",
                                  "model", card->model, "vendor", card->vendor, "driver", driver,
                                  "api", card->api, "endian", card->endian, "memory",
                                  (json_int_t)16 * GIB, "platform", "linux-x86_64", "os", "linux");
        json_array_append_new(devices, json_pack("{s:o, s:i, s:o}", "key", json_sprintf("gpu%d", i),
                                                 "slots", 1, "attrs", attrs));
    }
    free(driver);
    return json_pack("{s:o}", "devices", devices);
}

int synthetic_lab_kind_of(const json_t *attrs)
{
    int kind = 0;
    while (!text_equal(KINDS[kind].model, json_get_text(attrs, "model")))
        kind++;
    return kind;
}

/* ---- Runs ---- */

static bool is_in_run(const struct suite *suite, int64_t age)
{
    return text_equal(suite->project, PICK(PROJECT_ORDER, age));
}

static bool is_on_main(int64_t age)
{
    return random_for(1, age / RUNS_PER_COMMIT, 0) % 2;
}

json_t *synthetic_lab_job_file(int64_t age)
{
    json_t *suites = json_object();
    for (const struct suite *suite = SUITES; suite < SUITES + ARRAY_SIZE(SUITES); suite++) {
        if (is_in_run(suite, age))
            json_object_set_new(suites, suite->name,
                                json_pack("{s:o, s:[s], s:I, s:s}", "run",
                                          json_sprintf("ci/test.sh %s", suite->name), "reports",
                                          "report.xml", "shards", (json_int_t)suite->shards, "each",
                                          suite->anywhere ? "one" : "kind"));
    }
    const char *project = PICK(PROJECT_ORDER, age);
    char *change = mem_printf("%s %" PRId64, project, age / RUNS_PER_COMMIT);
    struct digest commit = digest_of(change, strlen(change));
    free(change);
    json_t *branch =
        is_on_main(age) ? json_string("main")
                        : json_sprintf("pr/%" PRId64, (FIRST_RUN - age) / RUNS_PER_BRANCH % 100000);
    return json_pack("{s:s, s:o, s:s#, s:b, s:o}", "project", project, "branch", branch, "commit",
                     commit.hex, 40, "dirty", !is_on_main(age) && random_for(2, age, 0) % 8 == 0,
                     "suites", suites);
}

int64_t synthetic_lab_result_count(int64_t age)
{
    int64_t count = 0;
    for (const struct suite *suite = SUITES; suite < SUITES + ARRAY_SIZE(SUITES); suite++) {
        if (is_in_run(suite, age))
            count += suite->tests * (suite->anywhere ? 1 : SYNTHETIC_KINDS);
    }
    return count;
}

/* ---- Tests ---- */

/* Tests are occasionally renamed. Names are cached, because formatting them is most of the work. */
static char *name_of(const struct suite *suite, int64_t test, int64_t age)
{
    static struct cached_name {
        int64_t version;
        char name[128];
    } * names[ARRAY_SIZE(SUITES)];
    int64_t number = suite - SUITES;
    if (!names[number])
        names[number] = mem_alloc((size_t)suite->tests * sizeof(struct cached_name));
    struct cached_name *cached_name = &names[number][test];
    int64_t version =
        (FIRST_RUN - age + random_for(3, number, test) % RUNS_PER_NAME) / RUNS_PER_NAME;
    if (cached_name->version == version)
        return cached_name->name;
    cached_name->version = version;
    const char *operation = PICK(OPERATIONS, test / 50 + number);
    snprintf(cached_name->name, sizeof(cached_name->name),
             suite->gtest ? "Device/%s_test.%s_matches_reference/%s_%" PRId64 "x%" PRId64
                          : "tests/test_%s.py::test_%s_matches_reference[%s-%" PRId64 "x%" PRId64
                            "]",
             suite->name, operation, PICK(TYPES, test), 1 + version % 64, 1 + test);
    return cached_name->name;
}

/* A range of tests that fail in the same way. */
struct breakage {
    int64_t first, count;
    enum fault fault;
};

/* A breakage affects all devices, one vendor's devices, or one kind of device. */
static struct breakage breakage_by(int64_t seed, const struct suite *suite, int kind)
{
    static const int64_t counts[] = {1, 1, 1, 2, 3, 5, 10, 40};
    const struct kind *affected = &PICK(KINDS, random_for(4, seed, 0));
    bool is_affected[] = {true, text_equal(affected->vendor, KINDS[kind].vendor),
                          affected == &KINDS[kind]};
    enum fault fault = (enum fault)(random_for(5, seed, 0) % (ILLEGAL_ADDRESS + 1));
    int64_t count = fault == ILLEGAL_ADDRESS ? 100 : PICK(counts, random_for(6, seed, 0));
    return (struct breakage){random_for(7, seed, 0) % suite->tests,
                             PICK(is_affected, random_for(8, seed, 0)) ? count : 0, fault};
}

static struct breakage breakage_in(int64_t age, const struct suite *suite, int kind)
{
    int64_t own = random_for(9, suite - SUITES, age / RUNS_PER_COMMIT);
    int64_t inherited = random_for(10, suite - SUITES, age / RUNS_PER_EPOCH);
    if (!is_on_main(age) && own % 5 == 0)
        return breakage_by(own, suite, kind);
    if (inherited % 2 == 0 && age % RUNS_PER_EPOCH < RUNS_PER_EPOCH / 4)
        return breakage_by(inherited, suite, kind);
    if (suite->swaps_bytes && text_equal(KINDS[kind].endian, "big"))
        return (struct breakage){20, 3, SWAP};
    return (struct breakage){0};
}

static void add_failure(struct results *results, struct test_result *result, enum fault fault,
                        int64_t test)
{
    const char *operation = PICK(OPERATIONS, test / 50);
    result->message = (char *)FAULTS[fault];
    result->detail = mem_printf(
        "Traceback (most recent call last):\n"
        "  File \"/work/tests/test_ops.py\", line %" PRId64 ", in test_%s_matches_reference\n"
        "    check(device, lambda x: ops.%s(x, stream=stream), reference, dtype=dtype)\n"
        "  File \"/work/tests/checks.py\", line 88, in check\n"
        "    assert_allclose(function(on_device(inputs)).get(), reference(inputs), rtol=rtol)\n"
        "  File \"/work/lib/ops/%s.py\", line 214, in %s\n"
        "    return launch(kernel, grid, block, arguments, stream=stream)\n%s",
        40 + test / 50 * 12, operation, operation, operation, operation, FAULTS[fault]);
    results_add(results, result);
    free(result->detail);
}

void synthetic_lab_results(int64_t age, const char *suite_name, int64_t shard, int kind,
                           struct results *results)
{
    const struct suite *suite = SUITES;
    while (!text_equal(suite->name, suite_name))
        suite++;
    struct breakage breakage = breakage_in(age, suite, kind);
    bool has_fp64 = kind < 10;
    for (int64_t test = shard; test < suite->tests; test += suite->shards) {
        int64_t test_seed = random_for(11, suite - SUITES, test),
                run_seed = random_for(test_seed, age, kind);
        /* Durations range from 0.1 ms to a few seconds. */
        int64_t usual = (100 + test_seed % 97) << (test_seed / 97 % 15);
        struct test_result result = {name_of(suite, test, age), TEST_PASSED,
                                     usual * (90 + run_seed % 31) / 100};
        if (test_seed % 71 == 0 || (!has_fp64 && text_equal(PICK(TYPES, test), "float64"))) {
            result.status = TEST_SKIPPED;
            result.microseconds = 0;
            result.message = test_seed % 71 ? "no double precision" : "slow; set RUN_SLOW=1";
            results_add(results, &result);
        } else if (test >= breakage.first && test < breakage.first + breakage.count) {
            result.status = TEST_FAILED;
            add_failure(results, &result, breakage.fault, test);
        } else if (test_seed % 149 == 0 && run_seed % 101 == 0) {
            result.status = run_seed % 4 ? TEST_FLAKY : TEST_FAILED;
            add_failure(results, &result, HANG, test);
        } else {
            results_add(results, &result);
        }
    }
}
