#include "common/triage/numeric/printed_numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/triage/phrase.h"
#include "common/util/text.h"

#define LITERAL_LIMIT 48
#define PLUS_MINUS "\xc2\xb1"

static const char *const WRAPPERS[] = {"array(",   "tensor(",  "approx(",   "abs(",    "float16(",
                                       "float32(", "float64(", "bfloat16(", "int16(",  "int32(",
                                       "int64(",   "uint16(",  "uint32(",   "uint64(", NULL};

static size_t digits_at(const char *at)
{
    size_t count = 0;
    while (is_digit(at[count]))
        count++;
    return count;
}

/* Returns whether the line at `at` continues a wrapped number. Inside an array, nothing else starts
 * in the first column. Outside one, a line such as "12 tests failed" may. */
static bool continues_number(const char *so_far, const char *at, bool in_array)
{
    char last = so_far[strlen(so_far) - 1];
    bool has_exponent = strpbrk(so_far, "eE") != NULL;
    if (strchr("eE+-", last))
        return is_digit(*at) || *at == '-' || *at == '+' || *at == '.';
    if (lowered(*at) == 'e')
        return !has_exponent && (at[1] == '-' || at[1] == '+');
    if (*at == '.')
        return !has_exponent && !strchr(so_far, '.') && at[1] != '.';
    const char *after = at + digits_at(at);
    return after > at && (in_array || !strchr(" :/", *after) || !*after);
}

static void set_value(const char *literal, struct printed_number *number)
{
    const char *point = strchr(literal, '.');
    const char *exponent = strpbrk(literal, "eE");
    double decimals = point ? (double)digits_at(point + 1) : 0;
    number->value = strtod(literal, NULL);
    number->rounding_error = 0.5 * pow(10, (exponent ? strtod(exponent + 1, NULL) : 0) - decimals);
    if (isinf(number->rounding_error)) /* 1e999 is treated as exactly infinite */
        number->rounding_error = 0;
    number->is_integer = !point && !exponent;
    number->bits = number->is_integer ? strtoull(literal, NULL, 10) : 0;
}

static const char *read_word(const char *at, struct printed_number *number)
{
    const char *word = at + (*at == '-' || *at == '+');
    const char *end = phrases_at(word, PHRASES("nan", "nanf", "1.#qnan", "1.#ind"));
    number->value = NAN;
    if (!end) {
        end = phrases_at(word, PHRASES("inf", "inff", "infinity", "1.#inf"));
        number->value = *at == '-' ? -INFINITY : INFINITY;
    }
    return end && !is_name(*end) ? end : NULL;
}

static const char *read_hex(const char *at, struct printed_number *number)
{
    char *end;
    number->bits = strtoull(at, &end, 16);
    number->value = (double)number->bits;
    number->is_integer = true;
    return end;
}

/* Parses the number that starts exactly at `at`. Returns its end, or NULL. */
static const char *read_number(const char *at, bool in_array, struct printed_number *number)
{
    *number = (struct printed_number){0};
    const char *end = read_word(at, number);
    if (end)
        return end;
    if (at[0] == '0' && lowered(at[1]) == 'x')
        return read_hex(at, number);

    char literal[LITERAL_LIMIT + 1] = "";
    size_t length = 0;
    bool has_digit = false, has_point = false, has_exponent = false;
    for (; length < LITERAL_LIMIT; at++) {
        at += *at == '\n' && length && continues_number(literal, at + 1, in_array);
        const char *ahead = *at ? at + 1 + (at[1] == '\n') : at;
        bool is_sign =
            (*at == '-' || *at == '+') && (!length || lowered(literal[length - 1]) == 'e');
        bool is_point = *at == '.' && !has_point && !has_exponent && at[1] != '.';
        bool is_exponent = lowered(*at) == 'e' && has_digit && !has_exponent &&
                           (is_digit(*ahead) || *ahead == '-' || *ahead == '+');
        if (!is_digit(*at) && !is_sign && !is_point && !is_exponent)
            break;
        has_digit |= is_digit(*at);
        has_point |= is_point;
        has_exponent |= is_exponent;
        literal[length++] = *at;
    }
    if (!has_digit)
        return NULL;
    /* Outside an array, a trailing point is the end of a sentence. */
    if (!in_array && literal[length - 1] == '.') {
        literal[length - 1] = '\0';
        at--;
    }
    set_value(literal, number);
    return at + (*at && strchr("fjLU", *at) && !is_letter(at[1]));
}

/* Skips "..." or unittest's "[35 chars]". Returns NULL for anything else. */
static const char *after_ellipsis(const char *at)
{
    if (text_starts_with(at, "..."))
        return at + strspn(at, ".");
    size_t digits = *at == '[' ? digits_at(at + 1) : 0;
    return digits && text_starts_with(at + 1 + digits, " chars]") ? at + digits + 8 : NULL;
}

static const char *read_array(const char *at, struct printed_value *printed)
{
    unsigned char part = 0;
    bool ignore_next = false, overflowed = false;
    const char *number_end = NULL;
    int depth = 0;
    do {
        struct printed_number number;
        const char *end;
        if ((end = after_ellipsis(at))) {
            /* A number that touches the ellipsis may be truncated, so drop it. */
            printed->count -= at == number_end;
            ignore_next = is_digit(*end) || *end == 'e' || *end == '-' || *end == '+';
            part += part < 255;
            end += *end == 'e';
        } else if (*at == '[' || *at == '{' || *at == ']' || *at == '}') {
            depth += *at == '[' || *at == '{' ? 1 : -1;
            end = at + 1;
        } else if (is_blank(*at) || *at == ',' || *at == '(' || *at == ')') {
            end = at + 1;
        } else if (text_starts_with(at, PLUS_MINUS) || text_starts_with(at, "+-")) {
            ignore_next = true;
            end = at + 2;
        } else if (printed->count == PRINTED_LIMIT && (is_digit(*at) || strchr("+-.e", *at))) {
            overflowed = true;
            end = *at ? at + 1 : NULL;
        } else if ((end = read_number(at, true, &number))) {
            number.part = part;
            bool is_cut = !*phrase_skip_blanks(end);
            if (!ignore_next && !is_cut && printed->count < PRINTED_LIMIT) {
                printed->numbers[printed->count++] = number;
                number_end = end;
            }
            ignore_next = false;
        } else {
            end = phrases_at(text_starts_with(at, "np.") ? at + 3 : at, WRAPPERS);
        }
        if (!end)
            break;
        at = end;
    } while (depth > 0);
    printed->is_complete = depth == 0 && !overflowed;
    return at;
}

/* Returns the parenthesis after any keyword arguments, or NULL if it is not nearby. */
static const char *wrapper_close(const char *start)
{
    for (const char *at = start; *at && at - start < 80; at++) {
        bool is_keyword = *at == '=' && at > start && is_letter(at[-1]);
        if (!is_keyword && strchr(")[<=" PLUS_MINUS, *at))
            return *at == ')' ? at : NULL;
    }
    return NULL;
}

/* Extends the value to include a preceding "array(" and a following ", dtype=float32)". */
static void add_wrapper(const char *text, struct printed_value *printed)
{
    const char *start = phrases_before(text, printed->start, WRAPPERS);
    if (!start)
        return;
    printed->start = start - text >= 3 && text_starts_with(start - 3, "np.") ? start - 3 : start;
    const char *close = wrapper_close(printed->end);
    if (close && (printed->is_complete || !printed->is_array)) {
        const char *type =
            phrases_find(printed->end, close, PHRASES("float", "bfloat", "int", "uint"));
        if (type)
            printed->width = (int)strtol(type + strspn(type, "bfloatuin"), NULL, 10) & 0x78;
        printed->end = close + 1;
    }
}

static bool may_start_value(const char *text, const char *at)
{
    char before = (char)(at > text ? at[-1] : ' ');
    if (is_name(before) || before == '.')
        return false;
    if (*at == '[' || *at == '{')
        return before != ']' && before != ')';
    return is_digit(*at) || *at == '-' || lowered(*at) == 'n' || lowered(*at) == 'i';
}

bool printed_numbers_next(const char *text, const char *at, struct printed_value *printed)
{
    for (; *at; at++) {
        if (!may_start_value(text, at))
            continue;
        printed->count = 0;
        printed->width = 0;
        printed->start = at;
        printed->is_array = *at == '[' || *at == '{';
        if (printed->is_array) {
            printed->end = read_array(at, printed);
            if (printed->count < (printed->is_complete ? 1U : 2U)) {
                at += strspn(at, "[{ \n") - 1;
                continue;
            }
        } else {
            printed->end = read_number(at, false, &printed->numbers[0]);
            if (!printed->end || is_name(*printed->end))
                continue;
            printed->count = 1;
            printed->is_complete = true;
        }
        add_wrapper(text, printed);
        return true;
    }
    return false;
}

static size_t part_length(const struct printed_value *printed, size_t from)
{
    size_t end = from;
    while (end < printed->count && printed->numbers[end].part == printed->numbers[from].part)
        end++;
    return end - from;
}

size_t printed_numbers_align(const struct printed_value *a, const struct printed_value *b,
                             struct printed_pair pairs[PRINTED_LIMIT])
{
    /* Pair from the front, for as long as the ellipses are in the same places. */
    size_t count = 0;
    while (count < a->count && count < b->count &&
           a->numbers[count].part == b->numbers[count].part) {
        size_t in_a = part_length(a, count), in_b = part_length(b, count);
        for (size_t i = 0; i < in_a && i < in_b; i++, count++)
            pairs[count] = (struct printed_pair){a->numbers[count], b->numbers[count]};
        if (in_a != in_b)
            break;
    }
    /* Then pair from the back, as far as the last ellipsis. */
    unsigned char last_a = a->numbers[a->count - 1].part, last_b = b->numbers[b->count - 1].part;
    if (!a->is_complete || !b->is_complete || (!last_a && !last_b))
        return count;
    size_t front = count;
    for (size_t i = a->count, j = b->count; i > front && j > front; i--, j--) {
        if (a->numbers[i - 1].part != last_a || b->numbers[j - 1].part != last_b)
            break;
        pairs[count++] = (struct printed_pair){a->numbers[i - 1], b->numbers[j - 1]};
    }
    return count;
}
