#include "server/storage/log_scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

#define CHUNK ((size_t)256 * 1024)
/* If a line is longer than a chunk, chunks overlap by this much so that no match is split. */
#define OVERLAP ((size_t)4 * LOG_SCAN_TEXT_LIMIT)
#define ESCAPE '\033'

static bool read_exactly(struct log_reader *log, int64_t offset, char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        int64_t count = log_reader_read(log, offset + (int64_t)done, bytes + done, length - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool log_scan_lines(struct log_reader *log, int64_t *offset, json_t *counts)
{
    char *block = mem_alloc(LOG_SCAN_BLOCK);
    bool ok = true;
    for (int64_t start = *offset;
         *offset - start < LOG_SCAN_BYTES_PER_CALL && log->length - *offset >= LOG_SCAN_BLOCK;
         *offset += LOG_SCAN_BLOCK) {
        ok = read_exactly(log, *offset, block, LOG_SCAN_BLOCK);
        if (!ok)
            break;
        int count = 0;
        for (size_t i = 0; i < LOG_SCAN_BLOCK; i++)
            count += block[i] == '\n';
        json_array_append_new(counts, json_integer(count));
    }
    free(block);
    return ok;
}

/* A part of the log. `text` is `raw` without colour codes, and origins maps it back to `raw`. */
struct chunk {
    char raw[CHUNK];
    char text[CHUNK + 1];
    uint32_t origins[CHUNK];
    bool starts_match[CHUNK];
    size_t length; /* of text */
};

static char to_lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static void strip_colours(struct chunk *chunk, size_t raw_length, bool keeps_case)
{
    const char *raw = chunk->raw;
    size_t length = 0;
    for (size_t i = 0; i < raw_length; i++) {
        if (raw[i] == ESCAPE && i + 1 < raw_length && raw[i + 1] == '[') {
            for (i += 2; i < raw_length && raw[i] >= ' ' && raw[i] < '@';)
                i++;
            if (i == raw_length || raw[i] != '\n')
                continue;
        }
        chunk->origins[length] = (uint32_t)i;
        chunk->text[length++] = (char)(keeps_case ? raw[i] : to_lower(raw[i]));
    }
    chunk->text[length] = '\0';
    chunk->length = length;
}

static bool is_in_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static void mark_matches(struct chunk *chunk, const char *wanted, bool as_word)
{
    char *text = as_word ? mem_strdup(wanted) : text_lower(mem_strdup(wanted));
    size_t length = strlen(text);
    const char *end = chunk->text + chunk->length;
    for (const char *at = chunk->text; (at = memmem(at, (size_t)(end - at), text, length));) {
        bool joined = (at > chunk->text && is_in_word(at[-1]) && is_in_word(text[0])) ||
                      (is_in_word(at[length]) && is_in_word(text[length - 1]));
        if (as_word && joined) {
            at++;
            continue;
        }
        chunk->starts_match[at - chunk->text] = true;
        at = memchr(at, '\n', (size_t)(end - at));
        if (!at)
            break;
        at++;
    }
    free(text);
}

/*
 * Lists the matches in the first `scan_length` bytes. Returns the number of bytes that it
 * processed, which is less than `scan_length` if it reached the limit.
 */
static size_t list_matches(const struct chunk *chunk, size_t scan_length, int64_t offset,
                           size_t limit, json_t *matches)
{
    for (size_t at = 0; at < chunk->length;) {
        const bool *mark = memchr(chunk->starts_match + at, true, chunk->length - at);
        size_t origin = mark ? chunk->origins[mark - chunk->starts_match] : scan_length;
        if (origin >= scan_length)
            break;
        if (json_array_size(matches) == limit)
            return at ? chunk->origins[at - 1] + 1 : 0;
        json_array_append_new(matches, json_integer(offset + (int64_t)origin));
        at = (size_t)(mark - chunk->starts_match);
        const char *newline = memchr(chunk->text + at, '\n', chunk->length - at);
        at = newline ? (size_t)(newline - chunk->text) + 1 : chunk->length;
    }
    return scan_length;
}

bool log_scan_search(struct log_reader *log, const struct log_search *search, int64_t *offset,
                     json_t *matches)
{
    struct chunk *chunk = mem_alloc(sizeof(*chunk));
    bool ok = true;
    for (int64_t start = *offset; *offset < log->length &&
                                  *offset - start < LOG_SCAN_BYTES_PER_CALL &&
                                  json_array_size(matches) < search->limit;) {
        bool is_last = log->length - *offset <= (int64_t)CHUNK;
        size_t length = is_last ? (size_t)(log->length - *offset) : CHUNK;
        ok = read_exactly(log, *offset, chunk->raw, length);
        if (!ok)
            break;
        const char *newline = text_find_last(chunk->raw, '\n', length);
        size_t scan_length = is_last   ? length
                             : newline ? (size_t)(newline - chunk->raw) + 1
                                       : CHUNK - OVERLAP;

        strip_colours(chunk, length, search->as_words);
        memset(chunk->starts_match, 0, sizeof(chunk->starts_match));
        for (const char *const *text = search->texts; *text; text++)
            mark_matches(chunk, *text, search->as_words);
        *offset += (int64_t)list_matches(chunk, scan_length, *offset, search->limit, matches);
    }
    free(chunk);
    return ok;
}
