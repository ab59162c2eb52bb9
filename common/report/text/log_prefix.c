#include "common/report/text/log_prefix.h"

#include <ctype.h>
#include <string.h>

#include "common/report/text/scan.h"

#define STACK_LIMIT 6

/* Skips the single space that ends a prefix. An empty line may lack it. */
static const char *after_gap(const char *text)
{
    return !text || !*text ? text : *text == ' ' || *text == '\t' ? text + 1 : NULL;
}

static const char *after_any(const char *text, const char *const *patterns)
{
    const char *rest = scan_any(text, patterns);
    return rest ? rest : text;
}

/* Skips a time of day, which may have a date, a time zone and brackets. */
static const char *after_time(const char *text)
{
    static const char *const dates[] = {"%d-%d-%dT", "%d-%d-%d ", "%d/%d/%d ", "%d.%d.%d ", NULL};
    static const char *const zones[] = {"Z",    "+%d:%d", "-%d:%d", "+%d", "-%d",
                                        " UTC", " +%d",   " AM",    " PM", NULL};
    static const char *const tails[] = {
        " %dO+",     " %dE+",     " %dO", " %dE",            /* GitLab's stream */
        " stdout F", " stderr F",                            /* a container runtime's */
        "W:",        "i:",        " :",   " |",   ":", NULL, /* TeamCity's, Zuul's and others' */
    };
    bool bracketed = *text == '[' || *text == '(';
    const char *at = text + bracketed;
    const char *mark = scan(at, "%d");
    if (!mark || !*mark || !strchr("-/.:", *mark))
        return NULL;
    at = scan(after_any(at, dates), "%d:%d:%f");
    if (!at)
        return NULL;
    at = after_any(at, zones);
    if (bracketed && *at++ != (*text == '[' ? ']' : ')'))
        return NULL;
    const char *end = after_any(at, tails);
    if (end[-1] == '+')
        return end;
    end = after_gap(end);
    return end ? scan_optional(end, "%_[Step %d/%d] ") : after_gap(at);
}

/* Skips a prefix that starts with a name. The name is scanned once, since most lines have one. */
static const char *after_label(const char *text)
{
    static const char *const labels[] = {
        " %d %d:%d:%f %w %w[%d]:", /* journalctl */
        " %d %d:%d:%f",            /* ts */
        " util.py:%d:",            /* mock */
        " #%d:",                   /* Cloud Build */
        " %d-%w %d:%d:%d",         /* Bamboo */
        NULL,
    };
    const char *end = scan(text, "%w");
    if (!end || (*end != ' ' && *end != '\t' && *end != '>'))
        return NULL;
    bool is_numbered = end - text > 2 && isdigit((unsigned char)end[-1]) &&
                       (end[-2] == '-' || end[-2] == '_') && isalpha((unsigned char)*text);
    if (is_numbered && scan(end, " |")) /* Docker Compose */
        return after_gap(scan(end, " |"));
    if (*end == '>') /* Nix */
        return end[-1] != '-' && memchr(text, '-', (size_t)(end - text)) ? after_gap(end + 1)
                                                                         : NULL;
    char next = *scan_optional(end, " ");
    if (!isdigit((unsigned char)next) && next != 'u' && next != '#')
        return NULL;
    const char *rest = after_any(end, labels);
    return rest > end && (next != '#' || scan(text, "Step ")) ? after_gap(rest) : NULL;
}

/* `gh run view --log` puts the job and the step before the time. */
static const char *after_job_and_step(const char *text)
{
    const char *time = scan(text, "%*\t%*\t");
    return scan(time, "%d-%d-%dT") ? after_time(time) : NULL;
}

/* Skips a task runner's step label, such as "[gpu-tests] ", but not an array or an xdist worker. */
static const char *after_step_name(const char *text)
{
    static const char *const others[] = {"[gw%d]", "[nan",   "[inf ", "[inf,",
                                         "[true",  "[false", NULL};
    const char *end = islower((unsigned char)text[1]) ? scan(text, "[%*]") : NULL;
    if (!end || end - text > PREFIX_LIMIT || after_any(text, others) > text)
        return NULL;
    return memchr(text, ',', (size_t)(end - text)) ? NULL : after_gap(end);
}

static const char *after_tag(const char *text)
{
    static const char *const tags[] = {
        "[%_%fs]",   /* the Open Build Service */
        "[%_%d.%d]", /* the kernel */
        "[rank%d]:", /* PyTorch */
        "#%d %d.%d", /* BuildKit */
        NULL,
    };
    static const char *const ranks[] = {"[%d,%d]<stdout>:", "[%d,%d]<stderr>:", NULL}; /* mpirun */
    const char *rest = after_any(text, tags);
    if (rest > text)
        return after_gap(rest);
    rest = after_any(text, ranks);
    return rest > text ? rest : after_step_name(text);
}

/* Skips text that equals the example except for its numbers. */
static const char *after_learned(const char *text, const char *example)
{
    while (*example) {
        /* A number may have grown into the spaces that pad it. */
        const char *number = scan(example, "%_%d");
        if (number) {
            text = scan(text, "%_%d");
            if (!text)
                return NULL;
            example = number;
        } else if (*text == *example) {
            text++;
            example++;
        } else {
            return !*text && scan(example, "%_$") ? text : NULL;
        }
    }
    return text;
}

/* Skips one level of mail quoting. pytest also marks the failing source line with ">", but never
 * two consecutive lines. */
static const char *after_quote(const char *text, int depth, int last_depth)
{
    if (text[1] == '>')
        return text + 1;
    return depth < last_depth || strncmp(text, ">   ", 4) != 0 ? after_gap(text + 1) : NULL;
}

static const char *after_known(const char *text, int *channel)
{
    bool is_digit = isdigit((unsigned char)*text);
    const char *rest = is_digit || *text == '[' || *text == '(' ? after_time(text) : NULL;
    if (rest)
        return rest;
    if (*text == '[' || *text == '#')
        return after_tag(text);
    if (!is_digit)
        return after_label(text);
    int64_t number;
    rest = after_gap(scan_number(text, "%d:", &number));
    if (rest && *channel < 0)
        *channel = (int)number;
    if (!rest && strspn(text, "0123456789") == 10) /* seconds since 1970 */
        rest = after_gap(scan(text, "%f"));
    return rest;
}

/* Jenkins and mock put two spaces after the prefix. The first prefixed line shows the width. */
static const char *after_wide_gap(struct log_prefix *prefix, const char *text)
{
    if (*text && (!prefix->gap || *text != ' '))
        prefix->gap = *text == ' ' && text[1] != ' ' ? 2 : 1;
    return text + (prefix->gap == 2 && *text == ' ');
}

const char *log_prefix_skip(struct log_prefix *prefix, const char *text, int *channel)
{
    int quotes = 0;
    bool may_be_learned = *prefix->learned;
    text = after_job_and_step(text) ? after_job_and_step(text) : text;
    for (int i = 0; i < STACK_LIMIT && *text; i++) {
        const char *rest =
            *text == '>' ? after_quote(text, quotes, prefix->quotes) : after_known(text, channel);
        quotes += rest && *text == '>';
        if (rest && !i && *text != '>' && *channel < 0)
            rest = after_wide_gap(prefix, rest);
        if (!rest && may_be_learned) {
            rest = after_learned(text, prefix->learned);
            may_be_learned = false;
        }
        if (!rest)
            break;
        text = rest;
    }
    prefix->quotes = quotes;
    return text;
}

void log_prefix_learn(struct log_prefix *prefix, const char *example, size_t length)
{
    if (length && length < PREFIX_LIMIT) {
        memcpy(prefix->learned, example, length);
        prefix->learned[length] = '\0';
    }
}
