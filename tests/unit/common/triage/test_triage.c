/* Tests kinds, signatures, skip reasons and collateral failures. */
#include "common/triage/findings.h"
#include "common/triage/numeric/printed_numbers.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "tests/unit/check.h"

#define ILLEGAL "RuntimeError: CUDA error: an illegal memory access was encountered"
#define SAMPLE_LIMIT 256

/* One entry of messages.txt: "@@ KIND sticky|- CAUSE", then the text. */
struct sample {
    char kind[32], sticky[32], cause[32];
    char *text;
    struct triage triage;
};

static struct triage triage_of(const char *message, const char *detail)
{
    struct triage triage;
    struct test_result result = {"t", TEST_FAILED, -1, (char *)message, (char *)detail};
    triage_result(&result, &triage);
    return triage;
}

static size_t read_samples(struct sample *samples)
{
    char *all = scratch_read("tests/fixtures/failures/messages.txt");
    size_t count = 0;
    for (const char *at = all; at; count++) {
        struct sample *sample = &samples[count];
        assert_true(count < SAMPLE_LIMIT);
        assert_int_equal(
            sscanf(at, "@@ %31s %31s %31s", sample->kind, sample->sticky, sample->cause), 3);
        const char *text = at + strcspn(at, "\n") + 1;
        at = strstr(text, "@@ ");
        sample->text = mem_strndup(text, at ? (size_t)(at - text) : strlen(text));
        sample->triage = triage_of(NULL, sample->text);
    }
    free(all);
    return count;
}

static void free_samples(struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(samples[i].text);
    free(samples);
}

TEST(each_message_has_its_kind_and_only_one_cause_shares_a_signature)
{
    struct sample *samples = mem_alloc(SAMPLE_LIMIT * sizeof(*samples));
    size_t count = read_samples(samples), wrong = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &samples[i];
        const struct triage *triage = &sample->triage;
        bool right = text_equal(TRIAGE_KIND_NAMES[triage->kind], sample->kind) &&
                     triage->sticky == text_equal(sample->sticky, "sticky");
        for (size_t j = 0; j < i; j++)
            right &= (samples[j].triage.signature == triage->signature) ==
                     text_equal(samples[j].cause, sample->cause);
        if (!right)
            print_error("%s (%s) for:\n%s", TRIAGE_KIND_NAMES[triage->kind], triage->signature_text,
                        sample->text);
        wrong += !right;
    }
    free_samples(samples, count);
    assert_true(count > 90);
    assert_int_equal(wrong, 0);
}

static void ignore_finding(const struct triage *triage, void *context)
{
    (void)context;
    assert_true(triage->signature > 0);
}

TEST(text_may_be_cut_anywhere)
{
    struct sample *samples = mem_alloc(SAMPLE_LIMIT * sizeof(*samples));
    size_t count = read_samples(samples);
    for (size_t i = 0; i < count; i++) {
        for (size_t cut = 0; samples[i].text[cut]; cut++) {
            char *head = mem_strndup(samples[i].text, cut),
                 *tail = mem_strdup(samples[i].text + cut);
            assert_true(triage_of(head, tail).signature > 0);
            triage_log_text(head, ignore_finding, NULL);
            free(head);
            free(tail);
        }
    }
    free_samples(samples, count);
}

TEST(an_array_may_run_into_an_equals_sign)
{
    assert_int_equal(triage_of("y: array([1, 2, =int32)", NULL).kind, TRIAGE_OTHER);
    assert_int_equal(triage_of("assert array([256, 512]== array([1, 2])", NULL).kind,
                     triage_of("assert array([256, 512] == array([1, 2])", NULL).kind);
}

TEST(a_number_too_large_for_a_double_is_infinite)
{
    struct printed_value printed;
    const char *text = "1e+3064";
    assert_true(printed_numbers_next(text, text, &printed));
    assert_true(printed.numbers[0].value > 1e308 && printed.numbers[0].rounding_error == 0);
    assert_int_not_equal(triage_of("assert [0.5, 1e+3064] == [256, 1]", NULL).kind,
                         TRIAGE_BYTE_ORDER);
}

TEST(a_wrap_or_a_colour_code_may_fall_anywhere)
{
    static const char *const breaks[] = {"\n", "\x1b[1;31m", "[31m", "#x1B[0m"};
    static const char *const texts[] = {
        "E   " ILLEGAL, "E   ModuleNotFoundError: No module named 'scipy'",
        "E    x: array([4.600603e-41, 8.968310e-44, 2.304856e-41], dtype=float32)\n"
        "E    y: array([1., 2., 3.], dtype=float32)"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct triage whole = triage_of(NULL, texts[i]);
        assert_int_not_equal(whole.kind, TRIAGE_OTHER);
        for (size_t j = 0; j < ARRAY_SIZE(breaks); j++) {
            for (int at = 4; texts[i][at]; at++) {
                char *text = mem_printf("%.*s%s%s", at, texts[i], breaks[j], texts[i] + at);
                if (triage_of(NULL, text).signature != whole.signature)
                    fail_msg("another cause for:\n%s", text);
                free(text);
            }
        }
    }
}

/* Signatures are stored, so these may never change. Each is from `b2sum -l 256`. */
TEST(signatures_are_stable)
{
    assert_int_equal(triage_of(ILLEGAL, NULL).signature, 2566701912530541581);
    struct triage triage = triage_of("ValueError: 12 rows in /a/b.csv, at 0x7f00", NULL);
    assert_string_equal(triage.signature_text, "ValueError: # rows in PATH, at #");
    assert_int_equal(triage.signature, 7748905020356283865);
}

TEST(a_failure_may_have_no_text)
{
    assert_string_equal(triage_of(NULL, NULL).sentence, "Failed with no message");
    struct triage triage;
    triage_result(&(struct test_result){"t", TEST_CRASHED}, &triage);
    assert_int_equal(triage.kind, TRIAGE_CRASH);
}

TEST(a_bare_assertion_is_known_by_its_source_line)
{
    struct triage a = triage_of("AssertionError", ">   assert is_sorted(a)\nE   AssertionError");
    struct triage b = triage_of("AssertionError", ">   assert is_unique(a)\nE   AssertionError");
    assert_string_equal(a.evidence, "assert is_sorted(a)");
    assert_int_not_equal(a.signature, b.signature);
}

static int64_t signature_in(const char *test, const char *detail)
{
    struct triage triage;
    triage_result(&(struct test_result){(char *)test, TEST_FAILED, .detail = (char *)detail},
                  &triage);
    return triage.signature;
}

TEST(bare_comparisons_are_one_cause_only_if_one_assertion_made_them)
{
    int64_t status = signature_in("a", ">   assert r.status == 200\nE   assert 404 == 200");
    assert_int_equal(status,
                     signature_in("b", ">   assert r.status == 200\nE   assert 500 == 200"));
    assert_int_not_equal(status, signature_in("b", ">   assert count == 2\nE   assert 1 == 2"));

    static const char *const pairs[][2] = {
        {"assert 1 == 2", "assert 404 == 200"},
        {"AssertionError: 1 != 2", "AssertionError: 404 != 200"},
        {"assert 'a' == 'b'", "assert 'c' == 'd'"},
        {"expected 2, but got 7", "expected 200, but got 404"},
        {"t.cc:6: Failure\nExpected equality of these values:\n  1\n  2",
         "t.cc:9: Failure\nExpected equality of these values:\n  404\n  200"}};
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        const char *one = pairs[i][0], *other = pairs[i][1];
        assert_int_not_equal(signature_in("test_1", one), signature_in("test_2", other));
        assert_int_equal(signature_in("sum[1]", one), signature_in("sum[2]", other));
        assert_int_equal(signature_in("All/Sum.Is/9", one), signature_in("All/Sum.Is/10", other));
    }
    assert_int_equal(signature_in("a", "ValueError: 3 rows"),
                     signature_in("b", "ValueError: 4 rows"));
}

TEST(a_cause_may_point_to_an_attribute)
{
    static const char *const hints[][2] = {
        {"RuntimeError: CUDA out of memory", "memory"},
        {"LogicError: clEnqueueNDRangeKernel failed: INVALID_WORK_ITEM_SIZE", "opencl_work_group"},
        {"RuntimeError: no kernel image is available for execution", "arch"},
        {"RuntimeError: clBuildProgram failed: BUILD_PROGRAM_FAILURE\n"
         "a.cl:2:30: error: use of type 'double' requires cl_khr_fp64 support",
         "fp64"}};
    for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
        assert_true(text_equal(triage_of(NULL, hints[i][0]).attribute, hints[i][1]));
    assert_null(triage_of(ILLEGAL, NULL).attribute);
}

TEST(drift_is_measured)
{
    struct drift drift = triage_of("expected 200.0, got 200.5", NULL).drift;
    assert_true(drift.absolute == 0.5 && drift.relative == 0.0025);
    drift = triage_of("Max absolute difference: 0.25\nMax relative difference: inf", NULL).drift;
    assert_true(drift.absolute == 0.25 && drift.relative < 0);
    assert_true(triage_of(ILLEGAL, NULL).drift.absolute < 0);
}

TEST(a_bound_is_a_tolerance_only_if_it_is_tiny_or_said_to_be)
{
    assert_true(triage_of("assert 0.052 < 0.05", NULL).drift.absolute < 0);
    assert_true(triage_of("took too long: assert 0.002 < 0.001", NULL).drift.absolute < 0);
    assert_int_equal(triage_of("assert 0.002 < 0.001", NULL).kind, TRIAGE_TOLERANCE);
    assert_int_equal(triage_of("assert 0.02 < 0.01\n + where 0.02 = abs(d)", NULL).kind,
                     TRIAGE_TOLERANCE);
}

TEST(an_error_that_is_compared_with_success_did_happen)
{
    assert_true(triage_of("assert 'cudaErrorIllegalAddress' == 'cudaSuccess'", NULL).sticky);
}

static void note_kind(const struct triage *triage, void *trace)
{
    buffer_printf(trace, "%s;", TRIAGE_KIND_NAMES[triage->kind]);
}

TEST(log_text_yields_each_cause_and_ignores_successful_steps)
{
    struct buffer trace = {0};
    triage_log_text("Testing error: out of memory path ... done\n", note_kind, &trace);
    triage_log_text("E    x: array([4.600603e-41, 8.968310e-44], dtype=float32)\n"
                    "E    y: array([1., 2.], dtype=float32)\n"
                    "and on the other box\n"
                    "RuntimeError: CUDA error: no kernel image is available for execution\n",
                    note_kind, &trace);
    check_and_free(buffer_take(&trace), "driver-mismatch;byte-order;");
}

TEST(a_skip_lacks_a_device_only_if_any_device_would_suffice)
{
    static const char *const lacking[] = {"no CUDA device found",
                                          "No GPU present",
                                          "CUDA not available",
                                          "CUDA is not available",
                                          "requires GPU",
                                          "Test requires CUDA",
                                          "test needs a GPU to run",
                                          "need gpu",
                                          "Metal unavailable",
                                          "No OpenCL platforms found",
                                          "no CUDA-capable device is detected",
                                          "MPS isn't available",
                                          "Skipped: No device exists for target metal",
                                          "Run-time support for Metal not present",
                                          "skip because metal is not enabled",
                                          "torch.cuda.is_available() is False",
                                          "GPU required",
                                          "could not find a ROCm device",
                                          "needs at least 1 GPU",
                                          "No NVIDIA GPU(s) detected",
                                          "no_gpu",
                                          "(no usable accelerator)",
                                          "no device",
                                          "Cannot run without a Vulkan device",
                                          "no gpu, skipping",
                                          "CUDA/ROCm not available",
                                          "No GPU (CUDA) available",
                                          "requires_cuda",
                                          "GPU only",
                                          "CUDA-only test",
                                          "Only runs on cuda",
                                          "0 GPUs found"};
    static const char *const others[] = {"needs 2 GPUs",
                                         "needs sm_90",
                                         "slow",
                                         "no fp64",
                                         "device lacks fp64",
                                         "no tensor cores",
                                         "needs 2 devices & NVLink",
                                         "requires multiple GPUs",
                                         "requires a GPU with 40 GB",
                                         "",
                                         "requires CUDA 12",
                                         "requires CUDA >= 11.8",
                                         "CUDA 12 is required",
                                         "not supported on CUDA",
                                         "GPU does not support bfloat16",
                                         "flaky on ROCm",
                                         "no fp64 device",
                                         "second GPU not found",
                                         "no device with image support",
                                         "bfloat16 on GPU not available",
                                         "could not import 'cupy'",
                                         "device is missing cl_khr_fp16",
                                         "no GPU memory left",
                                         "2 GPUs required",
                                         "requires CUDA graphs",
                                         "no device support for doubles",
                                         "requires GPU (sm_80 or later)",
                                         "Requires no GPU",
                                         "test only makes sense with no GPU",
                                         "only runs when CUDA is not available",
                                         "only runs on CUDA 12",
                                         "Only runs on cpu",
                                         "requires CUDA-aware MPI"};
    size_t wrong = 0;
    for (size_t i = 0; i < ARRAY_SIZE(lacking) + ARRAY_SIZE(others); i++) {
        const char *reason = i < ARRAY_SIZE(lacking) ? lacking[i] : others[i - ARRAY_SIZE(lacking)];
        if (triage_skip_lacks_device(reason) != (i < ARRAY_SIZE(lacking))) {
            print_error("misread: %s\n", reason);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
    assert_false(triage_skip_lacks_device(NULL));
}

/* Adds one test for each letter, named by its index. */
static void fill(struct results *results, const char *letters)
{
    static const struct test_result kinds[] = {
        {".", TEST_PASSED},
        {"I", TEST_FAILED, -1, ILLEGAL},
        {"A", TEST_FAILED, -1, "CUDA error: device-side assert triggered"},
        {"B", TEST_FAILED, -1, "CUBLAS_STATUS_EXECUTION_FAILED"},
        {"M", TEST_FAILED, -1, "ModuleNotFoundError: No module named 'scipy'"},
        {"O", TEST_FAILED, -1, "CUDA out of memory"},
        {"V", TEST_FAILED, -1, "ValueError: bad stride"},
        {"N", TEST_FAILED, -1, "assert nan < 1"},
        {"R", TEST_FAILED, -1, "assert 3.5 < 1"},
        {"X", TEST_CRASHED},
        {"Y", TEST_CRASHED, -1, NULL, "Memory access fault by GPU node-1"},
        {"s", TEST_SKIPPED, -1, "no GPU"},
        {"w", TEST_SKIPPED, -1, "slow"},
    };
    for (size_t i = 0; letters[i]; i++) {
        size_t kind = 0;
        while (*kinds[kind].name != letters[i])
            kind++;
        struct test_result result = kinds[kind];
        result.name = mem_printf("%zu", i);
        results_add(results, &result);
        free(result.name);
    }
}

static void note_cause(const struct test_result *result, const struct triage *triage,
                       const struct test_result *cause, void *trace)
{
    (void)result;
    (void)triage;
    buffer_add(trace, cause ? cause->name : "-");
}

static void expect_causes(const char *letters, bool process_per_test, const char *expected)
{
    struct results results = {0};
    struct buffer trace = {0};
    fill(&results, letters);
    triage_results(&results, process_per_test, note_cause, &trace);
    check_and_free(buffer_take(&trace), expected);
    results_free(&results);
}

TEST(failures_after_a_sticky_error_are_collateral)
{
    expect_causes("V.IIBVO", false, "--2222");
    expect_causes("I.I.B", false, "-00");
    expect_causes("IwsI", false, "--0");
}

TEST(a_failure_with_another_cause_is_not_collateral)
{
    expect_causes("IMI", false, "--0");
    expect_causes("II.V", false, "-0-");
    expect_causes("I.AA", false, "--2");
    expect_causes("IXI", false, "-0-");
    expect_causes("IIV", true, "---");
    expect_causes("OOBV", false, "----");
}

/* `expected` lists each finding as "kind:tests+collateral". */
static void expect_findings(const char *letters, const char *expected)
{
    struct results results = {0};
    struct findings findings = {0};
    struct buffer trace = {0};
    fill(&results, letters);
    triage_results(&results, false, findings_visit, &findings);
    json_t *json = findings_to_json(&findings);
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *finding = json_array_get(json, i);
        buffer_separate(&trace, " ");
        buffer_printf(&trace, "%s:%zu+%zu", json_get_text(finding, "kind"),
                      json_array_size(json_object_get(finding, "tests")),
                      json_array_size(json_object_get(finding, "collateral")));
    }
    check_and_free(buffer_take(&trace), expected);
    json_decref(json);
    findings_free(&findings);
    results_free(&results);
}

TEST(findings_group_by_cause_and_put_the_likeliest_first)
{
    expect_findings("sMVMOV.w",
                    "out-of-memory:1+0 other:2+0 missing-module:2+0 no-device-skip:1+0");
    expect_findings("VIIIB", "device-fault:1+3 other:1+0");
    expect_findings(".Y", "device-fault:1+0 crash:1+0");
    expect_findings("..w", "");
}

TEST(values_out_of_range_merge_into_nan_only_if_there_is_nan)
{
    expect_findings("RNRN", "nan:4+0");
    expect_findings("RR", "other:2+0");
}

int main(void)
{
    digest_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_message_has_its_kind_and_only_one_cause_shares_a_signature),
        cmocka_unit_test(text_may_be_cut_anywhere),
        cmocka_unit_test(an_array_may_run_into_an_equals_sign),
        cmocka_unit_test(a_number_too_large_for_a_double_is_infinite),
        cmocka_unit_test(a_wrap_or_a_colour_code_may_fall_anywhere),
        cmocka_unit_test(signatures_are_stable),
        cmocka_unit_test(a_failure_may_have_no_text),
        cmocka_unit_test(a_bare_assertion_is_known_by_its_source_line),
        cmocka_unit_test(bare_comparisons_are_one_cause_only_if_one_assertion_made_them),
        cmocka_unit_test(a_cause_may_point_to_an_attribute),
        cmocka_unit_test(drift_is_measured),
        cmocka_unit_test(a_bound_is_a_tolerance_only_if_it_is_tiny_or_said_to_be),
        cmocka_unit_test(an_error_that_is_compared_with_success_did_happen),
        cmocka_unit_test(log_text_yields_each_cause_and_ignores_successful_steps),
        cmocka_unit_test(a_skip_lacks_a_device_only_if_any_device_would_suffice),
        cmocka_unit_test(failures_after_a_sticky_error_are_collateral),
        cmocka_unit_test(a_failure_with_another_cause_is_not_collateral),
        cmocka_unit_test(findings_group_by_cause_and_put_the_likeliest_first),
        cmocka_unit_test(values_out_of_range_merge_into_nan_only_if_there_is_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
