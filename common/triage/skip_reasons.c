/*
 * Decides whether a test was skipped because there is no device at all. The reason must name a
 * device in general terms only, and say directly before or after it that the device is absent or
 * required. Any other adjacent word means that the test needs more, such as a second GPU or a
 * feature.
 */
#include <string.h>

#include "common/triage/phrase.h"
#include "common/triage/triage.h"
#include "common/util/text.h"

static const char *const DEVICES[] = {
    "gpus",   "gpu",        "devices", "device",       "cuda",        "opencl",        "metal",
    "mps",    "hip",        "rocm",    "xpu",          "vulkan",      "sycl",          "nvidia",
    "amd",    "tpu",        "npu",     "accelerators", "accelerator", "graphics card", "webgpu",
    "oneapi", "level zero", "amdgpu",  NULL,
};
static const char *const QUALIFIERS[] = {
    "capable",   "enabled", "compatible", "usable",   "suitable",     "available",  "visible",
    "supported", "working", "physical",   "real",     "compute",      "default",    "hardware",
    "support",   "runtime", "driver",     "drivers",  "platforms",    "platform",   "backend",
    "card",      "context", "or",         "apple",    "intel",        "any",        "an",
    "a",         "the",     "valid",      "discrete", "at least one", "at least 1", "one",
    "1",         "torch",   "system",     NULL,
};
static const char *const ABSENCE_BEFORE[] = {
    "no",
    "without",
    "requires",
    "require",
    "requiring",
    "needs",
    "need",
    "missing",
    "lack of",
    "not find",
    "n't find",
    "cannot find",
    "unable to find",
    "failed to find",
    "not detect",
    "not have",
    "n't have",
    "not initialize",
    "failed to initialize",
    "unable to initialize",
    "not compiled with",
    "not built with",
    "zero",
    "neither",
    NULL,
};
static const char *const ABSENCE_AFTER[] = {
    "not available",
    "not found",
    "not present",
    "not detected",
    "not enabled",
    "not installed",
    "not visible",
    "unavailable",
    "missing",
    "required",
    "needed",
    "absent",
    "disabled",
    "isn't available",
    "count is 0",
    "count == 0",
    "does not exist",
    "could not be found",
    "initialization failed",
    "is available() is false",
    "is available() returned false",
    NULL,
};
/* These words may follow the device without making it more specific. */
static const char *const ENDINGS[] = {
    "found", "present",  "detected", "exists",     "is",       "are",         "was",
    "were",  "on",       "in",       "to",         "here",     "attached",    "installed",
    "so",    "and",      "nor",      "for target", "for this", "for testing", "for these",
    "could", "skipping", "skip",     "but",        NULL,
};
/* These words may precede the device. */
static const char *const OPENINGS[] = {
    "because", "since",  "as",          "skipped", "skipping", "skip", "if",
    "when",    "target", "support for", "test",    "but",      NULL,
};
static const char *const EXTRA_REQUIREMENTS[] = {
    "multi",  "multiple",   "second",     "two",  "more than", "fewer than",
    "enough", "capability", "at least 2", "peer", NULL,
};

/* Skips the words that name a device in general terms. Returns NULL if none starts here. */
static const char *after_device(const char *at)
{
    const char *end = NULL;
    bool named = false;
    for (;;) {
        const char *device = phrases_at(at, DEVICES);
        const char *word = device ? device : phrases_at(at, QUALIFIERS);
        if (!word || is_digit(*word) || (named && phrases_at(at, ABSENCE_AFTER)))
            return named ? end : NULL;
        named |= device != NULL;
        end = word + (text_starts_with(word, "(s)") ? 3 : 0);
        at = end + strspn(end, " \n-_/'\"`");
        at += *at == '.' && is_letter(at[1]);
    }
}

static bool ends_clause(const char *at)
{
    at += strspn(at, " '\"`");
    if (*at == '(')
        return !strpbrk(at, "0123456789");
    return !*at || strchr(".,;:)!\n", *at) || text_starts_with(at, "- ") || phrases_at(at, ENDINGS);
}

static bool opens_clause(const char *reason, const char *at)
{
    while (at > reason && strchr(" '\"`", at[-1]))
        at--;
    return at == reason || strchr(".,;:([\n-", at[-1]) || phrases_before(reason, at, OPENINGS);
}

static bool is_followed_by_absence(const char *at)
{
    at += strspn(at, " '\"`_.");
    const char *verb = phrases_at(at, PHRASES("is", "are", "was", "were"));
    if (verb && !phrases_at(at, ABSENCE_AFTER))
        at = phrase_skip_blanks(verb);
    const char *end = phrases_at(at, ABSENCE_AFTER);
    return end && !phrase_at(phrase_skip_blanks(end), "with") &&
           (!phrase_at(at, "missing") || ends_clause(end));
}

static bool follows_only(const char *reason, const char *at)
{
    const char *clause = at;
    while (clause > reason && !strchr(".,;:(\n", clause[-1]))
        clause--;
    return phrases_find(clause, at, PHRASES("only")) != NULL;
}

/* Matches "GPU only" or "only runs on CUDA". */
static bool is_device_only(const char *reason, const char *at, const char *end)
{
    const char *only = phrase_at(end + strspn(end, " -_"), "only");
    if (only)
        return opens_clause(reason, at) &&
               (ends_clause(only) ||
                phrases_at(phrase_skip_blanks(only), PHRASES("test", "tests")));
    return follows_only(reason, at) && phrases_before(reason, at, PHRASES("on", "for", "with")) &&
           ends_clause(end) && !is_followed_by_absence(end);
}

/* Matches "Requires no GPU" or "only without a GPU", which skip a test because a GPU is present. */
static bool requires_no_device(const char *reason, const char *absence)
{
    return phrases_at(absence, PHRASES("no", "without", "missing", "zero", "0")) &&
           (follows_only(reason, absence) ||
            phrases_before(reason, absence,
                           PHRASES("requires", "require", "needs", "need", "expects", "assumes",
                                   "must have", "must run", "must be run")));
}

bool triage_skip_lacks_device(const char *reason)
{
    if (!reason)
        return false;
    const char *limit = reason + strnlen(reason, RESULT_MESSAGE_LIMIT);
    if (phrases_find(reason, limit, EXTRA_REQUIREMENTS))
        return false;
    for (const char *at = reason; at < limit; at++) {
        const char *end = phrase_may_start(reason, at) ? after_device(at) : NULL;
        if (!end)
            continue;
        const char *before = at > reason && at[-1] == '_' ? at - 1 : at;
        const char *zero = phrase_before(reason, at, "0");
        bool is_none = zero && (zero == reason || zero[-1] == ' ');
        const char *absence = is_none ? zero : phrases_before(reason, before, ABSENCE_BEFORE);
        if (absence && ends_clause(end) && !requires_no_device(reason, absence))
            return true;
        if (opens_clause(reason, at) && is_followed_by_absence(end) && !follows_only(reason, at))
            return true;
        if (is_device_only(reason, at, end))
            return true;
        at = end - 1;
    }
    return false;
}
