/* Finds collateral failures. After a sticky error, every later call on the device fails until the
 * process ends, so the later failures are not independent. */
#include "common/triage/triage.h"

struct sticky_error {
    const struct test_result *cause; /* NULL while the device is usable */
    int64_t signature;
    bool passed_since;
};

/*
 * Returns whether a failure is a consequence of the sticky error. A passing test may not have used
 * the device, so the same error after a pass is still collateral. Any other error after a pass is
 * independent, and so is any error that an unusable device cannot cause.
 */
static bool is_collateral(const struct sticky_error *sticky, const struct triage *triage)
{
    if (triage->signature == sticky->signature || triage->merges_into == TRIAGE_DEVICE_FAULT)
        return true;
    switch (triage->kind) {
    case TRIAGE_DEVICE_FAULT:
    case TRIAGE_OUT_OF_MEMORY: /* cuBLAS reports this whenever it cannot create a handle */
    case TRIAGE_CRASH:
    case TRIAGE_NAN:
    case TRIAGE_OTHER:
        return !sticky->passed_since;
    default:
        return false;
    }
}

void triage_results(const struct results *results, bool process_per_test, triage_visit *visit,
                    void *context)
{
    struct sticky_error sticky = {0};
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *result = results->tests.items[i];
        bool is_same_process = sticky.cause && sticky.cause->process == result->process;
        sticky.passed_since |=
            is_same_process && (result->status == TEST_PASSED || result->status == TEST_FLAKY);
        if (result->status == TEST_PASSED ||
            (result->status == TEST_SKIPPED && !triage_skip_lacks_device(result->message)))
            continue;

        struct triage triage;
        triage_result(result, &triage);
        bool failing = test_status_is_failing(result->status);
        bool collateral = failing && is_same_process && is_collateral(&sticky, &triage);
        visit(result, &triage, collateral ? sticky.cause : NULL, context);

        if (result->status == TEST_CRASHED)
            sticky = (struct sticky_error){0};
        else if (collateral)
            sticky.passed_since = false;
        else if (failing && triage.sticky && !process_per_test)
            sticky = (struct sticky_error){result, triage.signature};
    }
}
