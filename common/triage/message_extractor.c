#include "common/triage/message_extractor.h"

#include <stdlib.h>
#include <string.h>

#include "common/triage/phrase.h"
#include "common/util/text.h"

#define CATCH2_RULER 79
#define CATCH2_TITLE_LIMIT 4
#define TRACEBACK "Traceback (most recent call"

struct reader {
    struct extracted_messages *messages;
    bool has_pytest_markers; /* pytest has marked the exception's lines with E */
    bool in_exception;       /* unmarked lines belong to the exception */
    bool in_traceback;       /* the next line that is not a frame is the exception */
    bool in_source;          /* indented lines are source code */
    bool captured;           /* the heading of the captured output has been seen */
    bool is_chained;         /* the next exception continues the chain */
    bool root_is_last;       /* Java prints the root cause last */
    size_t frame_indent;     /* source is indented further than this */
    struct buffer *latest;   /* receives the rest of a wrapped line; NULL drops it */
    bool after_blank;
    bool after_title;
    int title_lines; /* how many more lines may be the name of a Catch2 test */
};

/* Returns the length of the colour code at `at`, or 0. The code may lack its escape byte, or be
 * split by a line wrap. */
static size_t colour_length(const char *at)
{
    static const char *const escapes[] = {"\x1b", "#x1B",         "\\x1b", "\\033",
                                          "^[",   "\xef\xbf\xbd", ""};
    size_t i = 0;
    while (!text_starts_with(at, escapes[i]))
        i++;
    const char *open = at + strlen(escapes[i]);
    if (*open != '[')
        return 0;
    size_t digits = strspn(open + 1, "0123456789;\n");
    char last = open[digits + 1];
    bool is_code = *at == '\x1b' ? is_letter(last)
                                 : last == 'm' && digits < 16 && (digits || !is_lower(open[2]));
    return is_code ? (size_t)(open - at) + digits + 2 : 0;
}

static char *without_colour(const char *text)
{
    char *copy = mem_alloc(strlen(text) + 1);
    char *to = copy;
    while (*text) {
        size_t plain = strcspn(text, "\x1b#\\^\xef[\r");
        memcpy(to, text, plain);
        to += plain;
        text += plain;
        size_t code = *text ? colour_length(text) : 0;
        if (code)
            text += code;
        else if (*text == '\r')
            text++;
        else if (*text)
            *to++ = *text++;
    }
    *to = '\0';
    return copy;
}

const char *message_skip_exception_name(const char *line)
{
    static const char *const endings[] = {"Error",   "Exception", "Failure", "Failed",   "Exit",
                                          "Timeout", "Interrupt", "Expired", "Resources"};
    const char *end = line;
    while (is_name(*end) || *end == '.')
        end++;
    if (*end && *end != ':' && *end != '\n')
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        size_t length = strlen(endings[i]);
        if ((size_t)(end - line) > length && memcmp(end - length, endings[i], length) == 0)
            return end;
    }
    return NULL;
}

const char *message_skip_pytest_marker(const char *line)
{
    bool marked = line[0] == 'E' && (!line[1] || line[1] == '\n' || line[1] == ' ');
    /* A logger's "E tensorflow/core/x.cc:12]" has one space and a path, unlike pytest's marker. */
    if (marked && line[1] == ' ' && line[2] != ' ' && line[2 + strcspn(line + 2, " /\n")] == '/')
        return NULL;
    return marked ? line + 1 : NULL;
}

bool message_is_chain_link(const char *line)
{
    return phrases_at(phrase_skip_blanks(line), PHRASES("during handling of the above",
                                                        "the above exception was the direct"));
}

/* Returns whether the line is only a source location. GoogleTest's XML omits the "Failure" after
 * it. */
static bool is_bare_location(const char *line, const char *end)
{
    const char *number = end;
    while (number > line && is_digit(number[-1]))
        number--;
    if (number == end)
        return phrase_at(line, "unknown file") == end;
    return line + strcspn(line, " \n") == end &&
           phrases_before(
               line, number,
               PHRASES(".cc:", ".cpp:", ".cxx:", ".cu:", ".hip:", ".mm:", ".h:", ".hpp:", ".cuh:"));
}

bool message_starts_assertion(const char *line)
{
    const char *end = phrase_line_end(line);
    if (is_bare_location(line, end))
        return true;
    return phrases_before(line, end, PHRASES(": failure", ": failed:")) &&
           (text_starts_with(line, "unknown file") ||
            (strcspn(line, "0123456789") < (size_t)(end - line) &&
             strcspn(line, " ") + 10 > (size_t)(end - line)));
}

/* Matches "path.py:12: in name" or "path.py:12: SomeError", with which pytest ends a frame. */
static bool is_pytest_frame(const char *line)
{
    const char *colon = line + strcspn(line, " :");
    if (*colon != ':' || colon - line < 4 || memcmp(colon - 3, ".py", 3) != 0 ||
        !is_digit(colon[1]))
        return false;
    const char *rest = colon + 1 + strspn(colon + 1, "0123456789");
    rest += strspn(rest, ": ");
    return text_starts_with(rest, "in ") || !strchr(rest, ' ');
}

static bool is_frame(const char *line, size_t indent)
{
    const char *words = line + indent;
    return text_starts_with(words, "File \"") || is_pytest_frame(words) ||
           (indent && text_starts_with(words, "at ")) || text_starts_with(words, "frame #") ||
           text_starts_with(words, "(in test file ") ||
           (words[0] == '#' && is_digit(words[1]) && strstr(words, " 0x"));
}

static bool is_ruler(const char *words)
{
    return strspn(words, "_ ") >= 5 || strspn(words, "=") >= 10 || strspn(words, "-") >= 5 ||
           strspn(words, ".") == CATCH2_RULER || text_starts_with(words, "```");
}

/* Returns whether the line is a runner's status line with a test's name, or a passed check. */
static bool is_status(const char *words)
{
    static const char *const openings[] = {"[ RUN ",
                                           "[       OK",
                                           "[ OK",
                                           "[  FAILED ",
                                           "[ FAILED",
                                           "[  SKIPPED",
                                           "[ DISABLED",
                                           "[------",
                                           "[======",
                                           "ok ",
                                           "not ok ",
                                           "SKIPPED",
                                           "PASSED",
                                           "XFAIL",
                                           "-- ",
                                           "checking ",
                                           "Start ",
                                           "# Subtest",
                                           "Failed test",
                                           "#   Failed test",
                                           "Note: Google Test filter",
                                           "+ ",
                                           "$ "};
    if (phrase_at(words, "+ where")) /* pytest explains a value; this is not a shell trace */
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(openings); i++) {
        if (*words == *openings[i] && text_starts_with(words, openings[i]))
            return true;
    }
    const char *end = words + strlen(words);
    return phrases_before(words, end, PHRASES("ok", "pass", "passed", "%]", "... done")) ||
           (phrases_before(words, end, PHRASES("sec")) && strstr(words, "Passed"));
}

static bool is_warning(const char *words)
{
    const char *word = strstr(words, "arning");
    if (word && word > words && (word[6] == ':' || word[6] == ' ') && !is_letter(word[7]))
        return true;
    return strstr(words, "WARNING") || strstr(words, ": note: ") || strstr(words, ": W ") ||
           strstr(words, ": I ") ||
           (strchr("WI", words[0]) && strspn(words + 1, "0123456789") == 4);
}

static bool looks_like_source(const char *words, size_t indent)
{
    static const char *const openings[] = {
        "def ",  "with ",  "if ",    "for ",   "return ", "raise ", "assert",  "import ",
        "from ", "try:",   "except", "class ", "@",       "# ",     "self.",   "elif ",
        "np.",   "torch.", "case ",  "\"\"\"", "REQUIRE", "CHECK",  "EXPECT_", "ASSERT_"};
    const char *gutter = words + strspn(words, "0123456789 ");
    if (indent && *gutter == '|')
        return true;
    for (size_t i = 0; indent >= 2 && i < ARRAY_SIZE(openings); i++) {
        if (*words == *openings[i] && text_starts_with(words, openings[i]))
            return !message_skip_exception_name(words);
    }
    return false;
}

/* Returns whether the line looks like a person's comment after a pasted exception. */
static bool is_prose(const char *words)
{
    return !strpbrk(words, ":=[(_") || strchr(words, '?') || text_starts_with(words, "I ") ||
           strstr(words, " I ");
}

/* Matches "name = value", with which pytest shows a frame's arguments. */
static bool is_argument(const char *line)
{
    const char *end = line;
    while (is_name(*end))
        end++;
    return end > line && *end == ' ' && text_starts_with(end + strspn(end, " "), "= ");
}

static struct buffer *current_exception(struct reader *reader)
{
    struct extracted_messages *messages = reader->messages;
    if (!messages->count || (reader->is_chained && messages->count < EXCEPTION_CHAIN_LIMIT))
        messages->count++;
    reader->is_chained = false;
    return &messages->exceptions[messages->count - 1];
}

static void record_statement(struct reader *reader, const char *words)
{
    struct extracted_messages *messages = reader->messages;
    if (messages->count || !is_letter(*words))
        return;
    buffer_truncate(&messages->statement, 0);
    buffer_add(&messages->statement, words);
}

/* Tracks stack frames, source lines and chain links. Returns whether the line is one of those. */
static bool read_structure(struct reader *reader, const char *line, size_t indent, bool marked)
{
    const char *words = line + indent;
    if (message_is_chain_link(words)) {
        reader->is_chained = true;
        reader->in_exception = false;
    } else if (strstr(words, TRACEBACK) && !marked) {
        reader->in_traceback = true;
        reader->in_exception = false;
    } else if (is_frame(line, indent)) {
        reader->in_source = *words != '(';
        reader->frame_indent = indent;
        reader->in_traceback |= !marked && *words == 'F' && strstr(words, ", in ");
    } else if (reader->in_source && indent > reader->frame_indent &&
               (marked || !message_skip_exception_name(words))) {
        record_statement(reader, words);
    } else if (is_ruler(words)) {
        reader->captured |= strstr(words, " Captured ") != NULL;
        reader->in_exception = false;
        bool opens_title = strspn(words, "-") == CATCH2_RULER && !reader->title_lines;
        reader->after_title |= opens_title;
        reader->title_lines = opens_title ? CATCH2_TITLE_LIMIT : 0;
    } else if (reader->title_lines) {
        reader->title_lines--;
    } else {
        reader->in_source = false;
        return false;
    }
    return true;
}

/* Returns the buffer for a line that lacks pytest's "E" marker, or NULL to drop the line. */
static struct buffer *choose_destination(struct reader *reader, const char *line, size_t indent)
{
    const char *words = line + indent;
    if (reader->has_pytest_markers && !reader->captured) {
        if (*line == '>')
            record_statement(reader, phrase_skip_blanks(line + 1));
        bool follows_mark =
            !reader->after_blank && reader->latest && reader->latest != &reader->messages->output;
        if (*line == '>' || (!follows_mark && (indent >= 4 || is_argument(line))))
            return NULL;
        if (!reader->after_blank && reader->latest != &reader->messages->output)
            return reader->latest;
    }
    bool is_exception = message_skip_exception_name(words) != NULL;

    /* Catch2's checked expression is source code, but it is what distinguishes its failures. */
    if (reader->in_exception && indent == 2 && phrases_at(words, PHRASES("require(", "check(")))
        return current_exception(reader);
    if (!is_exception && (is_status(words) || looks_like_source(words, indent)))
        return NULL;
    if (!is_exception && !reader->in_traceback && is_warning(words)) {
        reader->in_source = true;
        reader->frame_indent = 0;
        return NULL;
    }
    if (reader->captured || reader->has_pytest_markers)
        return &reader->messages->output;

    if (reader->after_blank && !is_exception && is_prose(words) &&
        !phrases_at(words, PHRASES("arrays are not", "not equal to", "x and y", "nan location")))
        reader->in_exception = false;
    /* Catch2 prints a test's location after its title, and that does not start an assertion. */
    if (reader->after_title && is_bare_location(words, words + strlen(words)))
        return NULL;
    if (text_starts_with(words, "Caused by: "))
        reader->is_chained = reader->root_is_last = reader->in_exception = true;
    if (reader->in_traceback && !is_exception && !reader->after_blank && !strchr(words, ':'))
        return NULL; /* the rest of a wrapped frame */
    reader->in_exception |= reader->in_traceback || is_exception || message_starts_assertion(words);
    reader->in_traceback = false;
    return reader->in_exception ? current_exception(reader) : &reader->messages->output;
}

static void read_line(struct reader *reader, const char *line)
{
    const char *marked =
        reader->has_pytest_markers && !reader->captured ? message_skip_pytest_marker(line) : NULL;
    if (marked && !reader->latest)
        reader->in_source &= reader->frame_indent > 0;
    line = marked ? marked : line;
    size_t indent = strspn(line, " \t");
    if (!line[indent] && !marked) {
        reader->after_blank = true;
        return;
    }
    if (line[indent] && read_structure(reader, line, indent, marked))
        reader->latest = NULL;
    else
        reader->latest =
            marked ? current_exception(reader) : choose_destination(reader, line, indent);
    reader->after_blank = false;
    if (reader->latest) {
        buffer_add(reader->latest, line);
        buffer_add_char(reader->latest, '\n');
    }
}

static bool has_pytest_markers(const char *text)
{
    const char *at = strstr(text, "E ");
    while (at && ((at > text && at[-1] != '\n') || !message_skip_pytest_marker(at)))
        at = strstr(at + 1, "E ");
    return at != NULL;
}

void messages_extract(struct extracted_messages *messages, const char *text)
{
    char *copy = without_colour(text);
    struct reader reader = {messages, has_pytest_markers(copy), .after_blank = true};
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        read_line(&reader, line);
    for (size_t i = 0; reader.root_is_last && i < messages->count / 2; i++) {
        struct buffer outer = messages->exceptions[i];
        messages->exceptions[i] = messages->exceptions[messages->count - 1 - i];
        messages->exceptions[messages->count - 1 - i] = outer;
    }
    free(copy);
}

void messages_free(struct extracted_messages *messages)
{
    for (size_t i = 0; i < messages->count; i++)
        buffer_free(&messages->exceptions[i]);
    buffer_free(&messages->output);
    buffer_free(&messages->statement);
    messages->count = 0;
}
