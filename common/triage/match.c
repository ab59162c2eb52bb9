#include "common/triage/match.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/triage/message_extractor.h"
#include "common/triage/phrase.h"

#define BUCKETS 1024
#define TOKEN_SCAN_LIMIT 200
#define DIFF_LINES 12

/* A hash table of all phrases by their first letters. It is cheap enough to build for each text. */
struct phrase_index {
    uint16_t first[BUCKETS]; /* indexes into `entries`; 0 ends a chain */
    struct {
        const char *phrase;
        uint16_t rule;
        uint16_t next;
    } entries[RULE_PHRASE_LIMIT + 1];
};

static const char *const CODE_WORDS[] = {"error",  "err",      "code",    "status",   "failed",
                                         "result", "returned", "failure", "which is", NULL};

/* Hashes the first three characters, ignoring a line wrap or a separator among them. */
static size_t bucket_of(const char *at)
{
    const char *second = at + 1 + (at[1] == '\n');
    const char *third = *second ? second + 1 : second;
    third += *third == '\n' || *third == ' ' || *third == '_';
    return ((size_t)(*at & 31) * 961 + (size_t)(*second & 31) * 31 + (size_t)(*third & 31)) %
           BUCKETS;
}

/* Builds the index. CODE_WORDS, which may precede an error number, are indexed as one extra row. */
static void index_phrases(struct phrase_index *index)
{
    uint16_t count = 0;
    memset(index->first, 0, sizeof(index->first));
    for (size_t rule = 0; rule <= RULE_COUNT; rule++) {
        const char *const *phrase = rule < RULE_COUNT ? RULES[rule].phrases : CODE_WORDS;
        for (; *phrase; phrase++) {
            size_t bucket = bucket_of(*phrase);
            assert(count < RULE_PHRASE_LIMIT);
            count++;
            index->entries[count].phrase = *phrase;
            index->entries[count].rule = (uint16_t)rule;
            index->entries[count].next = index->first[bucket];
            index->first[bucket] = count;
        }
    }
}

static bool is_in_token(char c)
{
    return is_name(c) || c == '.' || c == '/' || c == '-' || c == '\\';
}

/* Returns whether the match is in a path, a test's name or a name like handle_out_of_memory. */
static bool is_inside_name(const char *text, const char *start, const char *end)
{
    if (memchr(start, ' ', (size_t)(end - start)) || !is_name(end[-1]))
        return false;
    const char *from = start, *to = end;
    while (from > text && start - from < TOKEN_SCAN_LIMIT && is_in_token(from[-1]))
        from--;
    while (to - end < TOKEN_SCAN_LIMIT && is_in_token(*to))
        to++;
    if (is_lower(*start) && ((start > from && start[-1] == '_') || *end == '_'))
        return true;
    return memchr(from, '/', (size_t)(to - from)) ||
           phrases_at(end, PHRASES(".py", ".c", ".cc", ".cpp", ".cu", ".h", ".o")) ||
           phrases_find(from, to, PHRASES("test", "tests"));
}

/* Returns whether the match is a test's parameter, as in test_alloc[out of memory]. */
static bool is_parameter(const char *line, const char *at)
{
    while (at > line && at[-1] != '[' && at[-1] != ']')
        at--;
    if (at == line || at[-1] != '[')
        return false;
    const char *name = --at;
    while (name > line && is_name(name[-1]))
        name--;
    return phrases_find(name, at, PHRASES("test")) != NULL;
}

/* Returns whether a test searched for the match, as in: assert 'out of memory' in 'all is well'. */
static bool is_searched_for(const char *line, const char *at, const char *line_end)
{
    return phrases_find(line, at, PHRASES("assert `", "assertion error: `", "didn't match: `")) &&
           phrases_find(at, line_end, PHRASES("` in `", "` not found in", "` does not match"));
}

/*
 * Returns whether the match is one side of a string comparison or of the diff below it, as in:
 * assert 'cudaErrorIllegalAddress' == 'cudaErrorInvalidValue'. If the other string means success,
 * the error really happened, so this returns false.
 */
static bool is_compared_string(const char *text, const char *at)
{
    const char *line = phrase_line_start(text, at);
    for (int i = 0; i < DIFF_LINES && line > text && strchr("+-?\n", line[strspn(line, " ")]); i++)
        line = phrase_line_start(text, line - 1);
    const char *end = phrase_line_end(line);
    return phrases_find(line, end, PHRASES("assert `", "assertion error: `")) &&
           phrases_find(line, end, PHRASES("` == `", "` != `")) &&
           !phrases_find(line, end, PHRASES("success", "no error", "`ok`", "``"));
}

bool match_is_mention(const char *text, const char *start, const char *end)
{
    static const char *const expectations[] = {"did not raise",
                                               "not raised",
                                               "regex:",
                                               "regex pattern `",
                                               "expected regex",
                                               "error msg:",
                                               "throws an exception of type",
                                               "raises(",
                                               "assert raises",
                                               "expect throw",
                                               "require throws",
                                               "no exception was thrown",
                                               NULL};
    const char *line = phrase_line_start(text, start);
    const char *line_end = phrase_line_end(end);
    return is_inside_name(text, start, end) || is_parameter(line, start) ||
           phrases_before(line, start, PHRASES("not a", "not an", "not", "isn't an", "isn't a")) ||
           phrases_find(line, line_end, expectations) || is_searched_for(line, start, line_end) ||
           is_compared_string(text, start);
}

bool match_is_on_error_line(const char *text, const char *at)
{
    static const char *const error_phrases[] = {
        "error:",      "error (",       "failed:",          "failure:",  "exception:",
        "exception (", "fatal:",        "what():",          "fail:",     "failed with",
        "[error]",     "core dumped",   "received signal",  "died with", "died of",
        "killed by",   "terminated by", "exited on signal", NULL};
    const char *line = phrase_line_start(text, at);
    /* "python -m" reports "/usr/bin/python3: No module named pytest" without the word "error". */
    const char *colon = memchr(line, ':', (size_t)(at - line));
    bool is_from_python = colon && phrase_at(colon, ": no module named") &&
                          phrases_find(line, colon, PHRASES("python", "pypy"));
    return is_from_python || phrases_find(line, phrase_line_end(at), error_phrases);
}

/* Returns whether the match is a bare message from a shell or a driver. Such a message ends the
 * line, and follows a colon, a process id or progress dots. */
static bool stands_alone(const char *text, const char *start, const char *end)
{
    const char *line = phrase_line_start(text, start);
    while (start > line && start[-1] == ' ')
        start--;
    bool starts_message =
        start == line || !is_letter(start[-1]) || !memchr(line, ' ', (size_t)(start - line));
    return starts_message && (!*end || strchr("\n:", *end) || (*end == ' ' && !is_letter(end[1])));
}

/* Returns whether the match is in a source expression that GoogleTest or Catch2 quotes. */
static bool is_expression(const char *text, const char *at)
{
    const char *line = phrase_skip_blanks(phrase_line_start(text, at));
    if (phrases_at(line, PHRASES("value of:", "expected:", "require(", "check(")))
        return !phrases_find(line, at, PHRASES("actual:"));
    return !phrase_at(line, "which is") &&
           phrase_at(phrase_skip_blanks(phrase_line_end(at)), "which is:");
}

static bool is_valid_match(const struct rule *rule, const char *text, struct match match,
                           bool strict)
{
    if ((rule->condition && !rule->condition(text, match)) ||
        match_is_mention(text, match.start, match.end) || is_expression(text, match.start))
        return false;
    if ((rule->flags & RULE_STANDALONE) &&
        (!is_upper(*match.start) || !stands_alone(text, match.start, match.end)))
        return false;
    if (rule->flags & RULE_NOT_IN_EXCEPTION)
        return !message_skip_exception_name(
            phrase_skip_blanks(phrase_line_start(text, match.start)));
    return !strict || !(rule->flags & RULE_COMMON_WORDS) ||
           stands_alone(text, match.start, match.end) || match_is_on_error_line(text, match.start);
}

enum api { API_NONE, API_CUDA, API_OPENCL, API_VULKAN };

/* Returns the API that the word at `at` names, or whose function it is. */
static enum api api_at(const char *text, const char *at)
{
    if (at > text && (is_in_token(at[-1]) || at[-1] == '['))
        return API_NONE;
    if (phrases_at(at, PHRASES("cuda success", "hip success", "cuda error", "hip error")))
        return API_CUDA;
    if (phrase_at(at, "cl success"))
        return API_OPENCL;
    if (phrase_at(at, "vulkan") || (phrase_at(at, "vk") && is_upper(at[2])))
        return API_VULKAN;
    const char *end = phrases_at(at, PHRASES("cuda", "hip", "curesult", "opencl", "cu", "cl"));
    if (!end || (is_in_token(*end) && !is_upper(*end)) || (end - at == 2 && !is_upper(*end)))
        return API_NONE;
    return lowered(at[1]) == 'l' || lowered(at[0]) == 'o' ? API_OPENCL : API_CUDA;
}

/* Matches an error number, as in "CUDA error 700", "clBuildProgram returned -11" or GoogleTest's
 * comparison with a success code. */
static void match_code(const char *text, const char *word, const char *after,
                       struct matches *matches)
{
    const char *number = after + strspn(after, " :=(#");
    if (!is_digit(number[*number == '-']) || phrase_before(text, word, "exit"))
        return;
    char *end;
    long code = strtol(number, &end, 10);
    if (!code || is_name(*end) || (*end == '.' && is_digit(end[1])))
        return;

    const char *from = phrase_line_start(text, word);
    const char *to = word + 1;
    bool compared = phrase_at(word, "which is") != NULL;
    for (int lines = 0; compared && lines < 3; lines++) {
        from = from > text ? phrase_line_start(text, from - 1) : from;
        to = *to ? phrase_line_end(to + 1) : to;
    }
    if (compared && !phrases_find(from, to, PHRASES("cuda success", "hip success", "cl success")))
        return;
    enum api api = API_NONE;
    for (const char *at = from; at < to && !api; at++)
        api = phrase_may_start(text, at) ? api_at(text, at) : API_NONE;
    for (size_t i = 0; api && i < RULE_COUNT; i++) {
        const int codes[] = {[API_CUDA] = RULES[i].cuda, RULES[i].opencl, RULES[i].vulkan};
        if (code == codes[api] && !matches->of[i].start)
            matches->of[i] = (struct match){word, end};
    }
}

void match_rules(const char *text, bool strict, struct matches *matches)
{
    struct phrase_index index;
    index_phrases(&index);
    *matches = (struct matches){0};
    for (const char *at = text; *at; at++) {
        if (!phrase_may_start(text, at))
            continue;
        for (size_t i = index.first[bucket_of(at)]; i; i = index.entries[i].next) {
            size_t rule = index.entries[i].rule;
            struct match match = {at, phrase_at(at, index.entries[i].phrase)};
            if (!match.end)
                continue;
            if (rule == RULE_COUNT)
                match_code(text, at, match.end, matches);
            else if (!matches->of[rule].start && is_valid_match(&RULES[rule], text, match, strict))
                matches->of[rule] = match;
        }
    }
}
