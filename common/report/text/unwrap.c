/*
 * Joining lines that were never one would damage a good log, so wrapping must be proven. There are
 * two kinds of proof: lines that lack the prefix of the others and always follow a full line, or a
 * runner's separator line that is broken at a width that no line exceeds.
 */
#include "common/report/text/unwrap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/os/file.h"
#include "common/report/text/log_prefix.h"
#include "common/util/buffer.h"
#include "common/util/text.h"
#include "common/util/vec.h"

#define MIN_WIDTH 40

struct paste {
    struct strings lines;
    size_t first, last; /* the first and last lines that have a prefix */
    size_t width;
    bool splits_words;
};

/* Skips mail quoting, which may have been added after the wrapping. */
static const char *unquoted(const char *line)
{
    while (line[0] == '>' && (line[1] == '>' || line[1] == ' ' || !line[1]))
        line += line[1] == ' ' ? 2 : 1;
    return line;
}

static bool has_prefix(const char *line)
{
    struct log_prefix prefix = {0};
    int channel = -1;
    line = unquoted(line);
    return log_prefix_skip(&prefix, line, &channel) > line && channel < 0;
}

static size_t length_of(const struct paste *paste, size_t index)
{
    return strlen(paste->lines.items[index]);
}

/* Returns whether the line's first word would not have fitted on the previous line. */
static bool follows_full_line(const struct paste *paste, size_t index)
{
    const char *line = unquoted(paste->lines.items[index]);
    size_t lead = strspn(line, " ");
    return length_of(paste, index - 1) + lead + strcspn(line + lead, " ") + 4 >= paste->width;
}

static bool continues_prefixed_line(const struct paste *paste, size_t index)
{
    const char *line = paste->lines.items[index];
    return index > paste->first && *unquoted(line) && !has_prefix(line) &&
           follows_full_line(paste, index);
}

static bool detect_wrap_by_prefix(struct paste *paste)
{
    size_t prefixed = 0, continuations = 0, unexplained = 0, cut_at_width = 0;
    for (size_t i = 0; i < paste->lines.count; i++) {
        if (has_prefix(paste->lines.items[i])) {
            paste->first = prefixed++ ? paste->first : i;
            paste->last = i;
        }
    }
    /* A single word may be longer than the wrap width, so lines without a space are ignored. */
    for (size_t i = paste->first; prefixed && i <= paste->last; i++) {
        if (strchr(unquoted(paste->lines.items[i]), ' ') && length_of(paste, i) > paste->width)
            paste->width = length_of(paste, i);
    }
    for (size_t i = paste->first + 1; i <= paste->last; i++) {
        bool is_continuation = continues_prefixed_line(paste, i);
        continuations += is_continuation;
        cut_at_width += is_continuation && length_of(paste, i - 1) == paste->width;
        unexplained += !is_continuation && *unquoted(paste->lines.items[i]) &&
                       !has_prefix(paste->lines.items[i]);
    }
    paste->splits_words = cut_at_width * 4 >= continuations * 3;
    return paste->width >= MIN_WIDTH && continuations >= 2 && unexplained * 10 <= continuations;
}

static bool detect_wrap_by_ruler(struct paste *paste)
{
    paste->width = 0;
    for (size_t i = 0; i < paste->lines.count; i++)
        paste->width = length_of(paste, i) > paste->width ? length_of(paste, i) : paste->width;
    for (size_t i = 1; paste->width >= MIN_WIDTH && i < paste->lines.count; i++) {
        const char *rest = unquoted(paste->lines.items[i]);
        const char mark[] = {*rest, *rest, '\0'};
        if ((*rest == '=' || *rest == '_') && !rest[strspn(rest, mark)] &&
            strlen(rest) < paste->width / 2 && length_of(paste, i - 1) == paste->width &&
            text_ends_with(paste->lines.items[i - 1], mark))
            return paste->splits_words = true;
    }
    return false;
}

/* A line may be full by chance, so text that typically starts a runner's line is never joined. */
static bool continues_full_line(const struct paste *paste, size_t index)
{
    static const char *const openings[] = {"E  ", "FAILED ", "ERROR ", "[ ", "test_", "  File "};
    const char *line = unquoted(paste->lines.items[index]);
    for (size_t i = 0; i < ARRAY_SIZE(openings); i++) {
        if (text_starts_with(line, openings[i]))
            return false;
    }
    return *line && length_of(paste, index - 1) == paste->width;
}

char *unwrap_text(const char *text)
{
    struct paste paste = {0};
    struct buffer out = {0};
    strings_split(&paste.lines, text, '\n');
    for (size_t i = 0; i < paste.lines.count; i++) {
        if (text_ends_with(paste.lines.items[i], "\r"))
            paste.lines.items[i][length_of(&paste, i) - 1] = '\0';
    }
    bool by_prefix = detect_wrap_by_prefix(&paste);
    bool is_wrapped = by_prefix || detect_wrap_by_ruler(&paste);
    bool in_log = false;
    for (size_t i = 0; is_wrapped && i < paste.lines.count; i++) {
        const char *line = paste.lines.items[i];
        bool joins = by_prefix ? in_log && continues_prefixed_line(&paste, i)
                               : i && continues_full_line(&paste, i);
        in_log = joins || has_prefix(line);
        if (!joins)
            buffer_add(&out, i ? "\n" : "");
        else if (!paste.splits_words || length_of(&paste, i - 1) < paste.width)
            buffer_add(&out, text_ends_with(out.data, " ") ? "" : " ");
        buffer_add(&out, joins ? unquoted(line) : line);
    }
    strings_free(&paste.lines);
    return is_wrapped ? buffer_take(&out) : NULL;
}

char *unwrap_file(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || status.st_size > UNWRAP_LIMIT)
        return NULL;
    size_t size = (size_t)status.st_size;
    char *text = mem_alloc(size + 1);
    char *joined =
        file_read_at(fd, text, size, 0) && strlen(text) == size ? unwrap_text(text) : NULL;
    free(text);
    return joined;
}
