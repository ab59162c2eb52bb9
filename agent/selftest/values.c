#include "agent/selftest/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define NAN_32 0x7fc00000U
#define NAN_64 0x7ff8000000000000U

static const size_t WIDTHS[] = {
    [VALUE_U16] = 2, [VALUE_U32] = 4, [VALUE_U64] = 8, [VALUE_F32] = 4, [VALUE_F64] = 8,
};

/* Every member starts at the first byte, so copying an element works in either byte order. */
union value {
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
};

struct value_text {
    char text[64];
};

struct values values_make(enum value_type type, size_t count)
{
    return (struct values){type, count, mem_alloc(count * WIDTHS[type])};
}

size_t values_size(const struct values *values)
{
    return values->count * WIDTHS[values->type];
}

uint64_t values_get(const struct values *values, size_t i)
{
    size_t width = WIDTHS[values->type];
    union value value = {.u64 = 0};
    memcpy(&value, (const char *)values->data + i * width, width);
    if (values->type == VALUE_F32 && isnan(value.f32))
        return NAN_32;
    if (values->type == VALUE_F64 && isnan(value.f64))
        return NAN_64;
    return width == 2 ? value.u16 : width == 4 ? value.u32 : value.u64;
}

static union value from_bits(enum value_type type, uint64_t bits)
{
    switch (WIDTHS[type]) {
    case 2:
        return (union value){.u16 = (uint16_t)bits};
    case 4:
        return (union value){.u32 = (uint32_t)bits};
    default:
        return (union value){.u64 = bits};
    }
}

void values_set(struct values *values, size_t i, uint64_t bits)
{
    size_t width = WIDTHS[values->type];
    union value value = from_bits(values->type, bits);
    memcpy((char *)values->data + i * width, &value, width);
}

void values_swap_bytes(struct values *values)
{
    size_t width = WIDTHS[values->type];
    for (size_t i = 0; i < values->count; i++) {
        unsigned char *low = (unsigned char *)values->data + i * width;
        for (unsigned char *high = low + width - 1; low < high; low++, high--) {
            unsigned char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static struct value_text describe(enum value_type type, uint64_t bits)
{
    struct value_text out;
    union value value = from_bits(type, bits);
    if (type == VALUE_F32)
        snprintf(out.text, sizeof(out.text), "%.9g (0x%08" PRIx64 ")", value.f32, bits);
    else if (type == VALUE_F64)
        snprintf(out.text, sizeof(out.text), "%.17g (0x%016" PRIx64 ")", value.f64, bits);
    else
        snprintf(out.text, sizeof(out.text), "0x%0*" PRIx64, 2 * (int)WIDTHS[type], bits);
    return out;
}

bool values_expect(const struct values *values, size_t i, uint64_t bits, struct error *error)
{
    uint64_t actual = values_get(values, i);
    return actual == bits ||
           error_set(error, ERROR_SYSTEM, "element %zu is %s and should be %s", i,
                     describe(values->type, actual).text, describe(values->type, bits).text);
}

bool values_compare(const struct values *actual, const struct values *expected, struct error *error)
{
    if (memcmp(actual->data, expected->data, values_size(expected)) == 0)
        return true;
    size_t wrong = 0;
    struct error first;
    for (size_t i = 0; i < expected->count; i++) {
        uint64_t bits = values_get(expected, i);
        if (values_get(actual, i) != bits && wrong++ == 0)
            values_expect(actual, i, bits, &first);
    }
    return !wrong || error_set(error, ERROR_SYSTEM, "%zu of %zu values are wrong; %s", wrong,
                               expected->count, first.message);
}

/* SplitMix64. */
uint64_t values_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15U;
    uint64_t x = *state;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}
