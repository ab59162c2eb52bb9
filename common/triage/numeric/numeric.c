#include "common/triage/numeric/numeric.h"

#include <math.h>
#include <string.h>

#include "common/triage/match.h"
#include "common/triage/phrase.h"

/* An error up to this fraction of the value counts as drift, not as a wrong answer. */
#define DRIFT_LIMIT 0.05
/* The same limit as a fraction of the largest value that was compared. */
#define SCALED_DRIFT_LIMIT 0.01
#define LARGEST_TOLERANCE 0.1
/* A larger bound could be a time or a rate, so it is a tolerance only if the text says so. */
#define OBVIOUS_TOLERANCE 1e-3
#define PATTERN_LENGTH 3
#define HUGE_VALUE 1e30
#define LABEL_DISTANCE 400
/* A text may contain any number of comparisons, but the first few show its cause. */
#define COMPARISON_LIMIT 12
#define CONTEXT_CHECK_LIMIT ((size_t)16)

/* The meaning that the preceding label gives to a number. */
enum role { ROLE_NONE, ROLE_ACTUAL, ROLE_EXPECTED, ROLE_EITHER, ROLE_ABSOLUTE, ROLE_RELATIVE };

static const struct {
    enum role role;
    const char *const *labels;
} LABELS[] = {
    {ROLE_ABSOLUTE,
     PHRASES("absolute difference", "absolute difference among violations", "max abs diff",
             "max diff", "max abs error", "max error", "absolute error")},
    {ROLE_RELATIVE, PHRASES("relative difference", "relative difference among violations",
                            "max rel diff", "max rel error", "relative error")},
    {ROLE_ACTUAL,
     PHRASES("actual", "got", "obtained", "x", "received", "but was", "but found", "left", "result",
             "computed", "observed", "actual value", "output", "gpu")},
    {ROLE_EXPECTED, PHRASES("expected", "desired", "y", "want", "wanted", "right", "reference",
                            "ref", "expected value", "should be", "gold", "cpu")},
    {ROLE_EITHER, PHRASES("which is", "evaluates to", "these values")},
};

static const char *const EQUALITIES[] = {"==", "!=", "vs", "vs.", "instead of", NULL};
static const char *const INEQUALITIES[] = {"<=",
                                           ">=",
                                           "<",
                                           ">",
                                           "not less than or equal to",
                                           "not less than",
                                           "not greater than or equal to",
                                           "not greater than",
                                           "exceeds tolerance",
                                           "exceeds threshold",
                                           "exceeds",
                                           ", which exceeds",
                                           NULL};

struct analyser {
    const char *text;
    bool strict;
    struct numeric_analysis *numeric;
    size_t comparisons;
    size_t context_checks; /* searches of the line around a number, which are expensive */
    struct drift reported; /* the error that the message states */
    struct drift computed; /* the error between the values that it prints */
    struct printed_number reported_absolute;
    const char *drift_at;
    double scale;      /* the largest of the values that were compared */
    bool has_fraction; /* some of those values are not integers */
};

static void record_symptom(struct analyser *analyser, enum numeric_symptom symptom,
                           const char *where)
{
    if (symptom > analyser->numeric->symptom) {
        analyser->numeric->symptom = symptom;
        analyser->numeric->where = where;
    }
}

static enum role role_of(const char *text, const struct printed_value *printed)
{
    const char *end = printed->start;
    while (end > text && printed->start - end < 40 &&
           (is_blank(end[-1]) || strchr(":=<`", end[-1])))
        end--;
    bool has_colon = memchr(end, ':', (size_t)(printed->start - end)) != NULL;
    for (size_t i = 0; end > text && is_letter(end[-1]) && i < ARRAY_SIZE(LABELS); i++) {
        const char *label = phrases_before(text, end, LABELS[i].labels);
        /* Without a colon, x and y are coordinates or sizes, not NumPy's labels. */
        if (label && (end - label > 1 || has_colon))
            return LABELS[i].role;
    }
    /* GoogleTest prints a literal on a line of its own, with no "Which is". */
    const char *line = phrase_line_start(text, printed->start);
    bool is_alone = printed->start - line == 2 && line[0] == ' ' && *printed->end == '\n';
    return is_alone ? ROLE_EITHER : ROLE_NONE;
}

/* Improves a value's precision from the reported largest difference, which has more digits. */
static void refine_precision(const struct analyser *analyser, struct printed_number *number,
                             double other)
{
    const struct printed_number *reported = &analyser->reported_absolute;
    /* If the other value is nearly zero, the reported difference is this value, within 0.2%. */
    if (reported->rounding_error < number->rounding_error &&
        fabs(other) < reported->rounding_error / 1000 &&
        fabs(fabs(number->value) - reported->value) <= number->rounding_error) {
        number->value = copysign(reported->value, number->value);
        number->rounding_error = reported->rounding_error * 1.002;
    }
}

static void compare_pair(struct analyser *analyser, const struct printed_pair *pair,
                         const char *where)
{
    double a = pair->a.value, b = pair->b.value;
    if (isnan(a) != isnan(b))
        record_symptom(analyser, NUMERIC_NAN, where);
    if (isnan(a) || isnan(b) || a == b) {
        analyser->scale = fmax(analyser->scale, isfinite(a) ? fabs(a) : 0);
        return;
    }
    if ((fabs(a) > HUGE_VALUE) != (fabs(b) > HUGE_VALUE))
        record_symptom(analyser, NUMERIC_OUT_OF_RANGE, where);
    analyser->scale = fmax(analyser->scale, fmin(fabs(a), fabs(b)));
    analyser->has_fraction |= !pair->a.is_integer || !pair->b.is_integer;
    analyser->computed.absolute = fmax(analyser->computed.absolute, fabs(a - b));
    analyser->computed.relative =
        fmax(analyser->computed.relative, fabs(a - b) / fabs(b != 0 ? b : a));
    analyser->drift_at = analyser->drift_at ? analyser->drift_at : where;
}

static enum numeric_pattern pattern_of(const struct printed_pair *pairs, size_t count)
{
    bool differ = false, zeros = true, same_values = true;
    for (size_t i = 0; i < count; i++) {
        double value = pairs[i].a.value;
        int surplus = 0;
        for (size_t j = 0; j < count; j++)
            surplus += (pairs[j].a.value == value) - (pairs[j].b.value == value);
        differ |= value != pairs[i].b.value;
        zeros &= value == 0;
        same_values &= surplus == 0 && !isnan(value);
    }
    if (count < PATTERN_LENGTH || !differ)
        return PATTERN_NONE;
    if (zeros)
        return PATTERN_ZEROS;
    return same_values ? PATTERN_REORDERED : PATTERN_NONE;
}

static void compare(struct analyser *analyser, const struct printed_value *actual,
                    const struct printed_value *expected)
{
    struct printed_pair pairs[PRINTED_LIMIT];
    size_t count =
        actual->is_array == expected->is_array ? printed_numbers_align(actual, expected, pairs) : 0;
    analyser->comparisons++;
    for (size_t i = 0; i < count; i++) {
        compare_pair(analyser, &pairs[i], actual->start);
        refine_precision(analyser, &pairs[i].a, pairs[i].b.value);
        refine_precision(analyser, &pairs[i].b, pairs[i].a.value);
    }
    if (!analyser->numeric->pattern)
        analyser->numeric->pattern = pattern_of(pairs, count);
    if (analyser->numeric->symptom != NUMERIC_SWAPPED &&
        byte_swap_explains(pairs, count, actual->width | expected->width, &analyser->numeric->swap))
        record_symptom(analyser, NUMERIC_SWAPPED, actual->start);
}

static bool is_unit_bound(const struct printed_value *printed)
{
    double value = fabs(printed->numbers[0].value);
    return !printed->is_array && (value == 0 || value == 1);
}

static bool is_tolerance(const char *text, const struct printed_value *bound)
{
    static const char *const times[] = {"too long", "too slow", "elapsed",  "took",
                                        "seconds",  "latency",  "duration", NULL};
    static const char *const errors[] = {
        "abs",  "fabs",      "diff",      "difference", "err", "norm",
        "tol",  "tolerance", "atol",      "rtol",       "eps", "epsilon",
        "rmse", "max error", "rel error", "relative",   NULL};
    double value = bound->numbers[0].value;
    if (value <= 0 || value > LARGEST_TOLERANCE)
        return false;
    const char *start = bound->start - text > LABEL_DISTANCE ? bound->start - LABEL_DISTANCE : text;
    const char *end = bound->end + strnlen(bound->end, LABEL_DISTANCE);
    return phrases_find(start, end, errors) ||
           (value <= OBVIOUS_TOLERANCE && !phrases_find(start, end, times));
}

/* Analyses a failed "error < tolerance" or "value < 1". */
static void compare_inequality(struct analyser *analyser, const struct printed_value *left,
                               const struct printed_value *right)
{
    double value = left->numbers[0].value, bound = right->numbers[0].value;
    const struct printed_value *bounded = is_unit_bound(right)  ? left
                                          : is_unit_bound(left) ? right
                                                                : NULL;
    if ((bounded && (bounded->is_array || !bounded->numbers[0].is_integer)) || value > HUGE_VALUE) {
        record_symptom(analyser, NUMERIC_OUT_OF_RANGE, left->start);
    } else if (!left->is_array && !right->is_array && value >= bound &&
               is_tolerance(analyser->text, right)) {
        analyser->reported.absolute = fmax(analyser->reported.absolute, value);
        analyser->has_fraction = true;
        analyser->drift_at = left->start;
    }
}

/* Returns whether the text between two numbers is one of the operators. */
static bool joined_by(const struct printed_value *left, const struct printed_value *right,
                      const char *const *operators)
{
    const char *at = phrase_skip_blanks(left->end + strspn(left->end, ")"));
    const char *end = phrases_at(at, operators);
    return end && end + strspn(end, " \n(") >= right->start;
}

static bool is_opposite(enum role a, enum role b)
{
    return (a == ROLE_ACTUAL && b == ROLE_EXPECTED) || (a == ROLE_EXPECTED && b == ROLE_ACTUAL) ||
           (a == ROLE_EITHER && b == ROLE_EITHER);
}

/* Compares two adjacent numbers if an operator is between them. Returns whether it did. */
static bool read_infix(struct analyser *analyser, const struct printed_value *left,
                       struct printed_value *right)
{
    const char *between = phrase_skip_blanks(left->end);
    if (right->start - left->end > 40 || between >= right->start)
        return false;
    /* In "(a / b)", the divisor is replaced by the quotient, which is what was compared. */
    if (joined_by(left, right, PHRASES("/")) && !right->is_array && right->end[0] == ')') {
        right->numbers[0].value = left->numbers[0].value / right->numbers[0].value;
        return false;
    }
    /* In "(0.1 + 0.2) == 0.3", 0.2 is not what was compared. */
    if ((*left->end == ')' &&
         phrases_before(analyser->text, left->start, PHRASES("+", "-", "*"))) ||
        (right->end[0] == ' ' && right->end[1] && strchr("+-*/", right->end[1]) &&
         right->end[2] == ' ' && is_digit(right->end[3])))
        return false;
    bool is_equality = joined_by(left, right, EQUALITIES);
    /* GoogleTest prints an inequality as "Expected: (a) < (b), actual: 2 vs 1". */
    const char *line = is_equality ? phrase_line_start(analyser->text, left->start) : left->start;
    bool is_inequality = phrases_find(line, left->start, PHRASES(") <", ") >")) ||
                         joined_by(left, right, INEQUALITIES);
    if (is_inequality)
        compare_inequality(analyser, left, right);
    else if (is_equality ||
             (left->is_array && right->is_array && joined_by(left, right, PHRASES(","))))
        compare(analyser, left, right);
    return is_inequality || is_equality;
}

static void read_stated(struct analyser *analyser, enum role role,
                        const struct printed_value *printed)
{
    double value = printed->numbers[0].value;
    double *slot =
        role == ROLE_ABSOLUTE ? &analyser->reported.absolute : &analyser->reported.relative;
    /* An expected zero makes the relative difference NaN or infinite, so that is not a symptom. */
    if (isfinite(value))
        *slot = fmax(*slot, value);
    if (role == ROLE_ABSOLUTE && !isfinite(value))
        record_symptom(analyser, isnan(value) ? NUMERIC_NAN : NUMERIC_OUT_OF_RANGE, printed->start);
    if (role == ROLE_ABSOLUTE) {
        analyser->reported_absolute = printed->numbers[0];
        analyser->drift_at = printed->start;
    }
    analyser->has_fraction |= role == ROLE_ABSOLUTE && !printed->numbers[0].is_integer;
    analyser->drift_at = analyser->drift_at ? analyser->drift_at : printed->start;
}

static bool holds_nan(const struct printed_value *printed)
{
    for (size_t i = 0; i < printed->count; i++) {
        if (isnan(printed->numbers[i].value))
            return true;
    }
    return false;
}

/* Looks for NaN, or a value described as out of range, outside any comparison. */
static void read_uncompared(struct analyser *analyser, const struct printed_value *printed,
                            enum role role)
{
    const char *text = analyser->text, *start = printed->start, *end = printed->end;
    bool has_nan = holds_nan(printed);
    bool may_be_bounded = !has_nan && !printed->numbers[0].is_integer && !analyser->strict;
    if (analyser->numeric->symptom >= NUMERIC_NAN || (!has_nan && !may_be_bounded) ||
        analyser->context_checks >= CONTEXT_CHECK_LIMIT * (has_nan ? 2 : 1))
        return;
    analyser->context_checks++;
    if (may_be_bounded &&
        phrases_find(phrase_line_start(text, start), phrase_line_end(end),
                     PHRASES("out of range", "outside", "not in [", "not in range")))
        record_symptom(analyser, NUMERIC_OUT_OF_RANGE, start);
    /* NumPy treats NaN as equal to NaN, so for its arrays only compare_pair() can decide. */
    if (!has_nan || (printed->is_array && role != ROLE_NONE) || role == ROLE_RELATIVE)
        return;
    bool is_quoted = start > text && strchr("'\"", start[-1]) && *end == start[-1];
    bool is_name_part = *end == '=' || (*end == '-' && is_letter(end[1]));
    if (!is_quoted && !is_name_part && !match_is_mention(text, start, end) &&
        (!analyser->strict || match_is_on_error_line(text, start)))
        record_symptom(analyser, NUMERIC_NAN, start);
}

static void read_numbers(struct analyser *analyser)
{
    struct printed_value slots[2], labelled;
    struct printed_value *printed = &slots[0], *previous = NULL;
    enum role waiting = ROLE_NONE;
    for (const char *at = analyser->text; analyser->comparisons < COMPARISON_LIMIT &&
                                          printed_numbers_next(analyser->text, at, printed);
         at = previous->end) {
        enum role role = role_of(analyser->text, printed);
        read_uncompared(analyser, printed, role);
        /* The third value in GoogleTest's report of EXPECT_NEAR is the tolerance. */
        bool is_third = previous && role == ROLE_EITHER && phrase_at(previous->end, ", and");
        if (is_third || phrase_at(phrase_skip_blanks(printed->end), "which is"))
            role = ROLE_NONE;

        if (role == ROLE_ABSOLUTE || role == ROLE_RELATIVE) {
            read_stated(analyser, role, printed);
        } else if (is_opposite(waiting, role) && printed->start - labelled.end < LABEL_DISTANCE) {
            compare(analyser, role == ROLE_ACTUAL ? printed : &labelled,
                    role == ROLE_ACTUAL ? &labelled : printed);
            analyser->numeric->has_labels = true;
            waiting = ROLE_NONE;
        } else if (role != ROLE_NONE) {
            labelled = *printed;
            waiting = role;
        } else if (previous && read_infix(analyser, previous, printed)) {
            waiting = ROLE_NONE;
        }
        previous = printed;
        printed = &slots[printed == &slots[0]];
    }
    if (waiting == ROLE_ACTUAL && holds_nan(&labelled))
        record_symptom(analyser, NUMERIC_NAN, labelled.start);
}

/* Finds a failed check for NaN that prints no value. Returns NULL if there is none. */
static const char *find_nan_check(const char *text, const char *end)
{
    static const char *const checks[] = {
        "nan location mismatch", "isfinite", "isnan", "nans", "not finite", "non finite", NULL};
    const char *at = phrases_find(text, end, checks);
    if (!at || match_is_mention(text, at, phrases_at(at, checks)))
        return NULL;
    bool wanted_none =
        phrases_find(text, end, PHRASES("assert not", "actual: true", "true is not false"));
    return !phrase_at(at, "isnan") || wanted_none ? at : NULL;
}

static bool is_small(const struct analyser *analyser, struct drift drift, const char *end)
{
    if (drift.absolute <= 0 && drift.relative <= 0)
        return false;
    if (drift.relative >= 0 && drift.relative <= DRIFT_LIMIT)
        return true;
    /* Near zero, any drift has a large relative error, so compare it with the other values. */
    if (analyser->scale > 0)
        return drift.absolute >= 0 && drift.absolute <= analyser->scale * SCALED_DRIFT_LIMIT;
    /* NumPy prints "(100%)" if every element differs. */
    bool all_differ =
        drift.relative > DRIFT_LIMIT && phrases_find(analyser->text, end, PHRASES("(100"));
    return drift.absolute >= 0 && drift.absolute <= DRIFT_LIMIT && !all_differ;
}

void numeric_analyse(const char *text, bool strict, struct numeric_analysis *numeric)
{
    static const char *const failures[] = {"fail",      "failed",    "failure",   "mismatch",
                                           "assert",    "assertion", "not equal", "mismatched",
                                           "not close", "exceeds",   "error:",    NULL};
    static const char *const inexact[] = {
        "tolerance", "approx", "almost equal", "not close", "exceeds", "within", NULL};
    const char *end = text + strlen(text);
    struct analyser analyser = {text, strict, numeric, .reported = {-1, -1}, .computed = {-1, -1}};
    *numeric = (struct numeric_analysis){.drift = {-1, -1}};
    read_numbers(&analyser);

    const char *check = numeric->symptom < NUMERIC_NAN ? find_nan_check(text, end) : NULL;
    if (check &&
        (!strict || phrase_at(check, "nan location") || match_is_on_error_line(text, check)))
        record_symptom(&analyser, NUMERIC_NAN, check);
    if (analyser.drift_at && numeric->symptom < NUMERIC_NAN) {
        bool is_stated = analyser.reported.absolute >= 0 || analyser.reported.relative >= 0;
        struct drift drift = is_stated ? analyser.reported : analyser.computed;
        bool is_inexact = analyser.has_fraction || phrases_find(text, end, inexact);
        if ((is_inexact || is_stated) && isfinite(drift.absolute) && isfinite(drift.relative))
            numeric->drift = drift;
        if (is_inexact && is_small(&analyser, drift, end))
            record_symptom(&analyser, NUMERIC_DRIFT, analyser.drift_at);
    }
    if (strict && numeric->symptom && numeric->symptom != NUMERIC_SWAPPED && !numeric->has_labels &&
        !phrases_find(text, end, failures))
        numeric->symptom = NUMERIC_NOTHING;
}
