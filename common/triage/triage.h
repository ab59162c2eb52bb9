/*
 * Why a test failed, as far as its own text says: a kind, a signature that failures with one cause
 * share, and a sentence. Safe on any thread, and linear in the text. To group many failures for
 * people, see findings.h.
 */
#pragma once

#include "common/protocol/result.h"
#include "common/triage/triage_kind.h"

/* The largest difference between computed and expected values. Each is -1 if unknown. */
struct drift {
    double absolute;
    double relative;
};

/* Holds no pointers but to constants, so it may be copied and needs no freeing. */
struct triage {
    enum triage_kind kind;
    int64_t signature;        /* from 1 to 2^63 - 1; the same on every host */
    char signature_text[256]; /* what the signature is a hash of, besides the kind */
    char sentence[256];       /* what happened, with no full stop */
    char evidence[256];       /* the words that say so, on one line; may be empty */
    const char *next;         /* what to try, or NULL */
    /* The attribute of a device that such a cause lies in, such as "memory"; or NULL. */
    const char *attribute;
    bool sticky;         /* the process cannot use its device again */
    bool from_sanitizer; /* a sanitizer reported it, so the process need not have died */
    struct drift drift;
    /*
     * Unless it is TRIAGE_OTHER, this failure says too little to stand apart from one of that kind:
     * a bare abort beside a failed assertion, or values out of range beside NaN.
     */
    enum triage_kind merges_into;
};

/*
 * For a failed, crashed or flaky result; its message and detail may be NULL. A skipped one comes
 * out as TRIAGE_NO_DEVICE_SKIP or TRIAGE_OTHER. The test's name decides no kind, and is part of a
 * signature only for a bare comparison that comes without its source.
 */
void triage_result(const struct test_result *result, struct triage *triage);

/* Whether a skip's reason is that there is no device at all, rather than none good enough. */
bool triage_skip_lacks_device(const char *reason);

/* cause is the earlier failure whose sticky error this one is collateral of, or NULL. */
typedef void triage_visit(const struct test_result *result, const struct triage *triage,
                          const struct test_result *cause, void *context);

/*
 * Visits an attempt's failed, crashed and flaky results, and its skips for lack of a device, in
 * order. process_per_test says that each test ran in a process of its own, as under CTest.
 */
void triage_results(const struct results *results, bool process_per_test, triage_visit *visit,
                    void *context);

typedef void triage_found(const struct triage *triage, void *context);

/*
 * For text that no test owns, and which may be prose or hold no failure at all. Calls found for
 * each cause that it shows.
 */
void triage_log_text(const char *text, triage_found *found, void *context);
