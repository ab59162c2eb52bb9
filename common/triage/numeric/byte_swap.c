/*
 * A printed number is rounded, so it represents a range of bit patterns. A pair of numbers fits if
 * some pattern in one range, with its bytes reversed, lies in the other range. Each fit is scored
 * in bits of evidence, by how rarely unrelated numbers of the same precision would fit. A swap is
 * reported only if the total is high enough. Patterns are computed and never read from memory, so
 * the host's own byte order does not matter.
 */
#include "common/triage/numeric/byte_swap.h"

#include <math.h>
#include <stdint.h>

#include "common/util/mem.h"

#define BITS_NEEDED 15.0
/* If one side is clearly garbage, the only alternative explanation is other garbage. */
#define BITS_NEEDED_FOR_GARBAGE 10.0
#define MISFIT_COST 10.0
#define NO_FIT (-1.0)

struct format {
    const char *name;
    int width;
    int fraction_bits; /* 0 for an integer */
};

static const struct format FORMATS[] = {
    {"float32", 32, 23},       {"float64", 64, 52},       {"float16", 16, 10},
    {"bfloat16", 16, 7},       {"16-bit integer", 16, 0}, {"32-bit integer", 32, 0},
    {"64-bit integer", 64, 0},
};

struct range {
    uint64_t low, high;
};

static int bias_of(const struct format *format)
{
    return (1 << (format->width - format->fraction_bits - 2)) - 1;
}

static uint64_t sign_of(const struct format *format)
{
    return (uint64_t)1 << (format->width - 1);
}

static uint64_t infinity_of(const struct format *format)
{
    return sign_of(format) - ((uint64_t)1 << format->fraction_bits);
}

static uint64_t nearest_pattern(const struct format *format, double magnitude)
{
    int bias = bias_of(format);
    if (magnitude <= 0)
        return 0;
    if (isinf(magnitude) || ilogb(magnitude) > bias)
        return infinity_of(format);
    int exponent = ilogb(magnitude) < 1 - bias ? 1 - bias : ilogb(magnitude);
    uint64_t significand = (uint64_t)nearbyint(ldexp(magnitude, format->fraction_bits - exponent));
    return ((uint64_t)(exponent + bias - 1) << format->fraction_bits) + significand;
}

static double magnitude_of(const struct format *format, uint64_t pattern)
{
    uint64_t one = (uint64_t)1 << format->fraction_bits;
    int exponent = (int)(pattern >> format->fraction_bits);
    uint64_t significand = pattern % one + (exponent ? one : 0);
    if (pattern >= infinity_of(format))
        return INFINITY;
    return ldexp((double)significand,
                 (exponent ? exponent : 1) - bias_of(format) - format->fraction_bits);
}

static unsigned byte_of(uint64_t pattern, int index)
{
    return (unsigned)(pattern >> (8 * index)) & 0xff;
}

/*
 * The state of a search that chooses one byte at a time, from the top of a's pattern and therefore
 * from the bottom of b's. AT_LOW and AT_HIGH mean that the bytes so far equal that bound of a. The
 * other two flags mean that they satisfy that bound of b.
 */
enum search_state { AT_LOW = 1, AT_HIGH = 2, REACHES_LOW = 4, WITHIN_HIGH = 8, STATE_COUNT = 16 };

/* Returns the state after one more byte as a one-bit set, or 0 if the byte leaves a's range. */
static unsigned advance(unsigned state, unsigned byte, const unsigned bounds[4])
{
    if (byte > 0xff || ((state & AT_LOW) && byte < bounds[0]) ||
        ((state & AT_HIGH) && byte > bounds[1]))
        return 0;
    unsigned next = (byte == bounds[0] ? state & AT_LOW : 0) |
                    (byte == bounds[1] ? state & AT_HIGH : 0) |
                    (byte == bounds[2] ? state & REACHES_LOW : (byte > bounds[2]) * REACHES_LOW) |
                    (byte == bounds[3] ? state & WITHIN_HIGH : (byte < bounds[3]) * WITHIN_HIGH);
    return 1U << next;
}

/* Returns whether some pattern in a, reversed, lies in b. Only a byte's order relative to the four
 * bounds matters, so a few values represent all 256. */
static bool ranges_overlap_reversed(struct range a, struct range b, int bytes)
{
    unsigned reached = 1U << (STATE_COUNT - 1);
    for (int i = 0; i < bytes && reached; i++) {
        const unsigned bounds[4] = {byte_of(a.low, bytes - 1 - i), byte_of(a.high, bytes - 1 - i),
                                    byte_of(b.low, i), byte_of(b.high, i)};
        unsigned next = 0;
        for (unsigned state = 0; state < STATE_COUNT; state++) {
            for (unsigned j = 0; (reached >> state & 1) && j < 4; j++)
                next |= advance(state, bounds[j], bounds) | advance(state, bounds[j] + 1, bounds) |
                        advance(state, 0, bounds);
        }
        reached = next;
    }
    return reached >> (REACHES_LOW | WITHIN_HIGH) != 0;
}

/* Returns how many values the byte at this index takes over the range. */
static double byte_value_count(struct range range, int index)
{
    return fmin(256, 1 + ldexp((double)(range.high - range.low), -8 * index));
}

static double score_ranges(struct range a, struct range b, int bytes)
{
    if (!ranges_overlap_reversed(a, b, bytes))
        return NO_FIT;
    double chance = 1;
    for (int i = 0; i < bytes; i++)
        chance *= fmin(1, (byte_value_count(a, i) + byte_value_count(b, bytes - 1 - i) - 1) / 256);
    return -log2(chance);
}

/*
 * Computes two interpretations of a number. Usually the first is the nearest bit pattern, since
 * "1." normally means exactly 1, and the second is every pattern that would print the same. For NaN
 * and zero they are the two signs. Returns false if the format cannot hold the number.
 */
static bool read_float(const struct format *format, const struct printed_number *number,
                       struct range readings[2])
{
    double magnitude = fabs(number->value), rounding_error = number->rounding_error * 1.001;
    uint64_t sign = sign_of(format);
    if (isnan(magnitude) || magnitude == 0) {
        readings[0] = magnitude == 0 ? (struct range){0, nearest_pattern(format, rounding_error)}
                                     : (struct range){infinity_of(format) + 1, sign - 1};
        readings[1] = (struct range){readings[0].low | sign, readings[0].high | sign};
        return true;
    }
    uint64_t nearest = nearest_pattern(format, magnitude);
    sign = number->value < 0 ? sign : 0;
    readings[0] = (struct range){nearest | sign, nearest | sign};
    readings[1] = (struct range){nearest_pattern(format, magnitude - rounding_error) | sign,
                                 nearest_pattern(format, magnitude + rounding_error) | sign};
    return isinf(magnitude) || fabs(magnitude_of(format, nearest) - magnitude) <= rounding_error;
}

static bool is_uninformative(double value)
{
    return !isfinite(value) || value == 0;
}

static double score_floats(const struct format *format, const struct printed_pair *pair)
{
    struct range a[2], b[2];
    if (!read_float(format, &pair->a, a) || !read_float(format, &pair->b, b))
        return NO_FIT;
    /* Zero (from a kernel that wrote nothing) and NaN fit every round number, so they score 0. */
    bool has_uninformative = is_uninformative(pair->a.value) || is_uninformative(pair->b.value);
    if (!has_uninformative && !ranges_overlap_reversed(a[1], b[1], format->width / 8))
        return NO_FIT;
    double best = NO_FIT;
    for (int i = 0; i < 4; i++) {
        double bits = score_ranges(a[i / 2], b[i % 2], format->width / 8);
        if (bits >= 0 && has_uninformative)
            return 0;
        /* Assuming an exact value gives chance another try, so it costs two bits. */
        if (bits >= 0)
            best = fmax(best, fmax(0, bits - (i == 3 ? 0 : 2)));
    }
    /* Swapping a round number leaves a zero exponent, so one denormal is extra evidence. */
    uint64_t one = (uint64_t)1 << format->fraction_bits, rest = sign_of(format) - 1;
    bool one_is_denormal = ((a[0].low & rest) < one) != ((b[0].low & rest) < one);
    return best >= 8 && one_is_denormal ? best + 4 : best;
}

static bool read_integer(const struct format *format, const struct printed_number *number,
                         uint64_t *pattern)
{
    double limit = ldexp(1, format->width);
    if (!(number->value >= -limit / 2 && number->value <= limit))
        return false;
    if (!number->is_integer && (number->rounding_error > 0.5 || fabs(number->value) > 0x1p53 ||
                                number->value != floor(number->value)))
        return false;
    *pattern = number->is_integer ? number->bits : (uint64_t)(int64_t)number->value;
    *pattern &= sign_of(format) * 2 - 1;
    return *pattern != 0;
}

static double score_integers(const struct format *format, const struct printed_pair *pair)
{
    uint64_t a, b;
    int bytes = format->width / 8;
    if (!read_integer(format, &pair->a, &a) || !read_integer(format, &pair->b, &b))
        return NO_FIT;
    for (int i = 0; i < bytes; i++) {
        if (byte_of(a, i) != byte_of(b, bytes - 1 - i))
            return NO_FIT;
    }
    /* Small numbers and their multiples of 256 are common, so they are weak evidence. */
    if (bytes == 2 && (byte_of(a, 0) == 0 || byte_of(a, 1) == 0))
        return pair->a.is_integer || pair->b.is_integer ? 6 : 0;
    bool is_small = fabs(pair->a.value) < 0x1p20 && fabs(pair->b.value) < 0x1p20;
    if (bytes > 2 && is_small)
        return 6;
    /*
     * A shift or a product also turns one power of two into another, so that is weak evidence. The
     * exception is 1, which is very common and rarely becomes the low bit of the top byte except by
     * a swap.
     */
    return (a & (a - 1)) == 0 && a != 1 && b != 1 ? 8 : format->width;
}

/* Excludes repeated pairs, and nearly equal numbers, whose shared top bytes prove little. */
static bool is_informative_pair(const struct printed_pair *pairs, size_t index)
{
    double a = pairs[index].a.value, b = pairs[index].b.value;
    if (a == b || (isnan(a) && isnan(b)) || (isfinite(a - b) && fabs(a - b) <= 0.1 * fabs(b)))
        return false;
    for (size_t i = 0; i < index; i++) {
        if ((pairs[i].a.value == a && pairs[i].b.value == b) ||
            (pairs[i].a.value == b && pairs[i].b.value == a))
            return false;
    }
    return true;
}

static bool is_garbage(double value)
{
    return !is_uninformative(value) && (fabs(value) > 1e40 || fabs(value) < 1e-46);
}

static bool format_explains(const struct format *format, const struct printed_pair *pairs,
                            size_t count, bool is_named, struct byte_swap *swap)
{
    double total = is_named ? 3 : 0, best = 0;
    size_t fits = 0, misfits = 0, garbage = 0;
    for (size_t i = 0; i < count && misfits <= 1 + fits / 4; i++) {
        const struct printed_pair *pair = &pairs[i];
        if (!is_informative_pair(pairs, i))
            continue;
        double bits =
            format->fraction_bits ? score_floats(format, pair) : score_integers(format, pair);
        misfits += bits < 0;
        fits += bits >= 0;
        garbage += is_garbage(pair->a.value) != is_garbage(pair->b.value);
        total += bits < 0 ? -MISFIT_COST : bits;
        if (bits > best) {
            best = bits;
            *swap = (struct byte_swap){format->name, *pair};
        }
    }
    bool mostly_garbage = garbage * 2 > fits;
    return fits >= 3 * misfits && total >= (mostly_garbage ? BITS_NEEDED_FOR_GARBAGE : BITS_NEEDED);
}

bool byte_swap_explains(const struct printed_pair *pairs, size_t count, int widths,
                        struct byte_swap *swap)
{
    bool a_has_float = false, b_has_float = false;
    for (size_t i = 0; i < count; i++) {
        a_has_float |= !pairs[i].a.is_integer;
        b_has_float |= !pairs[i].b.is_integer;
    }
    bool may_be_float = a_has_float || b_has_float;
    bool may_be_integer = !widths || !a_has_float || !b_has_float;
    for (size_t i = 0; i < ARRAY_SIZE(FORMATS); i++) {
        const struct format *format = &FORMATS[i];
        bool is_named = format->width & widths;
        if ((is_named || !widths) && (format->fraction_bits ? may_be_float : may_be_integer) &&
            format_explains(format, pairs, count, is_named, swap))
            return true;
    }
    return false;
}
