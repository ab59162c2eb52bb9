/*
 * Determines from a test's own text why it failed. The result has a kind, a sentence, and a
 * signature that all failures with the same cause share. These functions are thread-safe and take
 * time linear in the text. findings.h groups many failures for display.
 */
#pragma once

#include "common/protocol/result.h"
#include "common/triage/triage_kind.h"

/* The largest difference between computed and expected values. Each is -1 if unknown. */
struct drift {
    double absolute;
    double relative;
};

/* The cause of one failure. It points only to constants, so it can be copied and is never freed. */
struct triage {
    enum triage_kind kind;
    int64_t signature;        /* from 1 to 2^63 - 1; the same on every host */
    char signature_text[256]; /* the signature is a hash of the kind and this text */
    char sentence[256];       /* what happened, without a full stop */
    char evidence[256];       /* the line of output that shows it; may be empty */
    const char *next;         /* what to try next, or NULL */
    /* The device attribute that is likely responsible, such as "memory", or NULL. */
    const char *attribute;
    bool sticky;         /* the process cannot use its device again */
    bool from_sanitizer; /* a sanitizer reported it, so the process may not have died */
    struct drift drift;
    /*
     * Unless this is TRIAGE_OTHER, the failure is too generic to be listed separately from a
     * specific failure of that kind. Examples are a bare abort beside a failed assertion, and
     * values out of range beside NaN.
     */
    enum triage_kind merges_into;
};

/*
 * Triages a failed, crashed or flaky result, whose message and detail may be NULL. A skipped result
 * gets the kind TRIAGE_NO_DEVICE_SKIP or TRIAGE_OTHER. The test's name never affects the kind. It
 * is part of the signature only for a bare comparison without a source line.
 */
void triage_result(const struct test_result *result, struct triage *triage);

/* Returns whether a skip's reason is that there is no device at all, not merely no suitable one. */
bool triage_skip_lacks_device(const char *reason);

/* `cause` is the earlier failure whose sticky error made this test fail too, or NULL. */
typedef void triage_visit(const struct test_result *result, const struct triage *triage,
                          const struct test_result *cause, void *context);

/* Calls `visit`, in order, for an attempt's failed, crashed and flaky results and its skips for
 * lack of a device. process_per_test means that each test had its own process, as under CTest. */
void triage_results(const struct results *results, bool process_per_test, triage_visit *visit,
                    void *context);

typedef void triage_found(const struct triage *triage, void *context);

/* Calls `found` for each cause in text that belongs to no test. The text may be prose, or may
 * contain no failure. */
void triage_log_text(const char *text, triage_found *found, void *context);
