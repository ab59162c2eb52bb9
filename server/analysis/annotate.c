#include "server/analysis/annotate.h"

#include <math.h>

#include "common/triage/triage.h"

static void annotate(const struct test_result *result, const struct triage *triage,
                     const struct test_result *cause, void *context)
{
    (void)context;
    struct test_notes *notes = &((struct test_result *)result)->notes;
    double drift = triage->drift.absolute;
    notes->kind = (int)triage->kind;
    notes->signature = triage->signature;
    notes->cause = cause ? cause->notes.signature : 0;
    notes->drift = drift > 0 && isfinite(drift) ? drift : 0;
    notes->marks |=
        (cause ? MARK_COLLATERAL : 0) | (result->status == TEST_SKIPPED ? MARK_NO_DEVICE : 0);
}

void annotate_results(struct results *results, bool process_per_test)
{
    triage_results(results, process_per_test, annotate, NULL);
    if (results->whole) {
        struct triage triage;
        triage_result(results->whole, &triage);
        annotate(results->whole, &triage, NULL, NULL);
    }
}
