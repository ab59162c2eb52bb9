/* After a sticky error every later call on the device fails, until the process ends. */
#include "common/triage/triage.h"

struct poison {
    const struct test_result *cause; /* NULL while the device is sound */
    int64_t signature;
    bool passed_since;
};

/*
 * A pass may have come from a test that uses no device, so the same error after one is still the
 * same fault. Anything else after a pass, and whatever a dead device cannot give, stands alone.
 */
static bool is_collateral(const struct poison *poison, const struct triage *triage)
{
    if (triage->signature == poison->signature || triage->merges_into == TRIAGE_DEVICE_FAULT)
        return true;
    switch (triage->kind) {
    case TRIAGE_DEVICE_FAULT:
    case TRIAGE_OUT_OF_MEMORY: /* cuBLAS says so of any handle that it cannot make */
    case TRIAGE_CRASH:
    case TRIAGE_NAN:
    case TRIAGE_OTHER:
        return !poison->passed_since;
    default:
        return false;
    }
}

void triage_results(const struct results *results, bool process_per_test, triage_visit *visit,
                    void *context)
{
    struct poison poison = {0};
    for (size_t i = 0; i < results->tests.count; i++) {
        const struct test_result *result = results->tests.items[i];
        bool is_exposed = poison.cause && poison.cause->process == result->process;
        poison.passed_since |=
            is_exposed && (result->status == TEST_PASSED || result->status == TEST_FLAKY);
        if (result->status == TEST_PASSED ||
            (result->status == TEST_SKIPPED && !triage_skip_lacks_device(result->message)))
            continue;

        struct triage triage;
        triage_result(result, &triage);
        bool failing = test_status_is_failing(result->status);
        bool collateral = failing && is_exposed && is_collateral(&poison, &triage);
        visit(result, &triage, collateral ? poison.cause : NULL, context);

        if (result->status == TEST_CRASHED)
            poison = (struct poison){0};
        else if (collateral)
            poison.passed_since = false;
        else if (failing && triage.sticky && !process_per_test)
            poison = (struct poison){result, triage.signature};
    }
}
