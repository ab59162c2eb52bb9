#include "server/projects/cron.h"

#include <string.h>
#include <time.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "common/util/vec.h"

/* The search must reach the next 29 February, which can be eight years away. */
#define HORIZON (DAY * 366 * 9)

static const char *const MONTHS[] = {"jan", "feb", "mar", "apr", "may", "jun", "jul",
                                     "aug", "sep", "oct", "nov", "dec", NULL};
static const char *const WEEKDAYS[] = {"sun", "mon", "tue", "wed", "thu", "fri", "sat", NULL};

static const struct part {
    const char *name;
    int min, max;
    const char *const *names; /* the names of the values, starting at min */
} PARTS[CRON_PARTS] = {
    {"minute", 0, 59},           {"hour", 0, 23}, {"day", 1, 31}, {"month", 1, 12, MONTHS},
    {"weekday", 0, 7, WEEKDAYS},
};

static const struct {
    const char *word, *fields;
} SHORTHANDS[] = {
    {"@hourly", "0 * * * *"}, {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"}, {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
};

static bool read_value(const struct part *part, const char *text, int64_t *value)
{
    int index = part->names ? text_index(part->names, text) : -1;
    *value = part->min + index;
    return index >= 0 || (text_to_int(text, value) && *value >= part->min && *value <= part->max);
}

/* Truncates text at the separator and returns what followed it, or NULL if there is none. */
static char *cut_at(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found)
        *found++ = '\0';
    return found;
}

/* Parses "*", "5" or "1-5", each with an optional "/STEP". */
static bool read_range(const struct part *part, char *text, uint64_t *allowed)
{
    const char *step_text = cut_at(text, '/');
    const char *last_text = cut_at(text, '-');
    int64_t first = part->min, last = part->max, step = 1;
    if (step_text && (!text_to_int(step_text, &step) || step < 1 || step > part->max))
        return false;
    if (last_text || !text_equal(text, "*")) {
        if (!read_value(part, text, &first) || (last_text && !read_value(part, last_text, &last)))
            return false;
        if (!last_text && !step_text)
            last = first;
    }
    if (part == &PARTS[CRON_WEEKDAY] && first && !last) /* "sat-sun" */
        last = 7;
    for (int64_t value = first; value <= last; value += step)
        *allowed |= (uint64_t)1 << value;
    return first <= last;
}

static bool read_part(const struct part *part, char *text, uint64_t *allowed, struct error *error)
{
    struct strings ranges = {0};
    strings_split(&ranges, text_lower(text), ',');
    bool ok = true;
    for (size_t i = 0; ok && i < ranges.count; i++)
        ok = read_range(part, ranges.items[i], allowed);
    strings_free(&ranges);
    return ok || error_set(error, ERROR_INVALID,
                           "'%s' is no %s; use %d to %d, *, a range a-b, a list a,b or a step */n",
                           text, part->name, part->min, part->max);
}

static bool read_fields(struct cron *cron, const struct strings *fields, struct error *error)
{
    if (fields->count != CRON_PARTS)
        return error_set(error, ERROR_INVALID,
                         "a time has five fields; write minute, hour, day, month and weekday, like "
                         "'0 3 * * *', or a word like @daily");
    for (size_t i = 0; i < CRON_PARTS; i++) {
        if (!read_part(&PARTS[i], fields->items[i], &cron->allowed[i], error))
            return false;
    }
    cron->allowed[CRON_WEEKDAY] |= cron->allowed[CRON_WEEKDAY] >> 7U;
    cron->either_day = *fields->items[CRON_DAY] != '*' && *fields->items[CRON_WEEKDAY] != '*';
    return cron_next(cron, 0) != INT64_MAX ||
           error_set(error, ERROR_INVALID, "that day never comes; check the day and the month");
}

bool cron_parse(struct cron *cron, const char *text, struct error *error)
{
    *cron = (struct cron){0};
    for (size_t i = 0; i < ARRAY_SIZE(SHORTHANDS); i++) {
        if (text_equal(text, SHORTHANDS[i].word))
            text = SHORTHANDS[i].fields;
    }
    struct strings fields = {0};
    strings_split_words(&fields, text);
    bool ok = read_fields(cron, &fields, error);
    strings_free(&fields);
    return ok;
}

static bool allows(const struct cron *cron, enum cron_part part, int value)
{
    return (cron->allowed[part] >> value) & 1U;
}

static bool allows_date(const struct cron *cron, const struct tm *date)
{
    bool day = allows(cron, CRON_DAY, date->tm_mday);
    bool weekday = allows(cron, CRON_WEEKDAY, date->tm_wday);
    return allows(cron, CRON_MONTH, date->tm_mon + 1) &&
           (cron->either_day ? day || weekday : day && weekday);
}

static int64_t start_of_next(int64_t unit, int64_t time)
{
    return (time / unit + 1) * unit;
}

int64_t cron_next(const struct cron *cron, int64_t after)
{
    for (int64_t time = start_of_next(MINUTE, after); time < after + HORIZON;) {
        time_t seconds = (time_t)(time / SECOND);
        struct tm date;
        gmtime_r(&seconds, &date);
        if (!allows_date(cron, &date))
            time = start_of_next(DAY, time);
        else if (!allows(cron, CRON_HOUR, date.tm_hour))
            time = start_of_next(HOUR, time);
        else if (!allows(cron, CRON_MINUTE, date.tm_min))
            time += MINUTE;
        else
            return time;
    }
    return INT64_MAX;
}
