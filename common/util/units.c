#include "common/util/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/util/text.h"

struct unit {
    const char *spellings; /* each has a space on both sides; two spaces match a bare number */
    int64_t factor;
};

static const struct unit SIZE_UNITS[] = {
    {"  b ", 1},         {" k ki kib ", KIB},        {" m mi mib ", MIB},
    {" g gi gib ", GIB}, {" t ti tib ", 1024 * GIB}, {" kb ", 1000},
    {" mb ", 1000000},   {" gb ", 1000000000},       {" tb ", 1000000000000},
    {NULL, 0},
};

static const struct unit TIME_UNITS[] = {
    {" ms ", 1},
    {"  s sec secs second seconds ", SECOND},
    {" m min mins minute minutes ", MINUTE},
    {" h hr hrs hour hours ", HOUR},
    {" d day days ", DAY},
    {NULL, 0},
};

/* This limit is far above any real value, but adding a clock reading to it cannot overflow. */
static const double LARGEST = 1e18;

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t");
}

/* Reads a number and its unit, which may be absent, and moves *cursor past them. */
static bool read_quantity(const char **cursor, const struct unit *units, double *value, bool *bare)
{
    const char *at = skip_spaces(*cursor);
    size_t digits = strspn(at, "0123456789.");
    char *end;
    double number = strtod(at, &end);
    if (!digits || end != at + digits)
        return false;

    at = skip_spaces(end);
    size_t letters = 0;
    while (isalpha((unsigned char)at[letters]))
        letters++;
    char *word = text_lower(mem_printf(" %.*s ", (int)letters, at));
    while (units->spellings && !strstr(units->spellings, word))
        units++;
    free(word);

    *value = number * (double)units->factor;
    *bare = letters == 0;
    *cursor = skip_spaces(at + letters);
    return units->spellings != NULL;
}

bool units_parse_size(const char *text, int64_t *bytes, struct error *error)
{
    const char *at = text;
    double value = 0;
    bool bare;
    if (!read_quantity(&at, SIZE_UNITS, &value, &bare) || *at || value > LARGEST)
        return error_set(error, ERROR_INVALID, "'%s' is not a size; write it like 512M or 16G",
                         text);
    *bytes = (int64_t)(value + 0.5);
    return true;
}

bool units_parse_duration(const char *text, int64_t *milliseconds, struct error *error)
{
    const char *at = text;
    double total = 0;
    bool valid = true;
    for (int part = 0; valid && (part == 0 || *at); part++) {
        double value = 0;
        bool bare = false;
        /* A bare number must stand alone: "1h30" could mean minutes or seconds. */
        valid = read_quantity(&at, TIME_UNITS, &value, &bare) && (!bare || (part == 0 && !*at));
        total += value;
    }
    if (!valid || total > LARGEST)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a duration; write it like 90s, 10m or 1h30m", text);
    *milliseconds = (int64_t)(total + 0.5);
    return true;
}

struct units_text units_size(int64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    while ((value >= 1024 || value <= -1024) && unit + 1 < ARRAY_SIZE(names)) {
        value /= 1024;
        unit++;
    }
    struct units_text out;
    bool whole = value == (double)(int64_t)value;
    /* Round down, so that a GPU that just fails memory>=24G is not shown as having 24.0 GiB. */
    double shown = (double)(int64_t)(value * 10) / 10;
    snprintf(out.text, sizeof(out.text), "%.*f %s", whole ? 0 : 1, shown, names[unit]);
    return out;
}

static struct units_text two_units(int64_t large, char large_name, int64_t small, char small_name)
{
    struct units_text out;
    if (small)
        snprintf(out.text, sizeof(out.text), "%" PRId64 "%c%02d%c", large, large_name, (int)small,
                 small_name);
    else
        snprintf(out.text, sizeof(out.text), "%" PRId64 "%c", large, large_name);
    return out;
}

struct units_text units_duration(int64_t milliseconds)
{
    if (milliseconds >= HOUR)
        return two_units(milliseconds / HOUR, 'h', milliseconds % HOUR / MINUTE, 'm');
    if (milliseconds >= MINUTE)
        return two_units(milliseconds / MINUTE, 'm', milliseconds % MINUTE / SECOND, 's');

    struct units_text out;
    if (milliseconds < SECOND)
        snprintf(out.text, sizeof(out.text), "%" PRId64 "ms", milliseconds);
    else
        snprintf(out.text, sizeof(out.text), "%.*fs", milliseconds % SECOND ? 1 : 0,
                 (double)milliseconds / SECOND);
    return out;
}

struct units_text units_time(int64_t milliseconds)
{
    struct units_text out = {""};
    struct tm parts;
    time_t seconds = (time_t)(milliseconds / SECOND);
    if (localtime_r(&seconds, &parts))
        strftime(out.text, sizeof(out.text), "%Y-%m-%d %H:%M:%S %Z", &parts);
    return out;
}
