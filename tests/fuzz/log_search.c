/* Fuzzes the search in a log, which ignores colour codes. */
#include "server/storage/log_scan.h"
#include "tests/fuzz/fuzz.h"

#define PAGES 3

/* Requests a few matches at a time, as a client does, and then all the rest. */
static json_t *search_log(struct log_reader *log, const char *text, bool as_words, size_t limit)
{
    struct log_search search = {(const char *[]){text, NULL}, as_words, limit};
    json_t *all = json_array();
    for (int64_t offset = 0, before = -1; offset < log->length;) {
        json_t *matches = json_array();
        REQUIRE(offset > before);
        before = offset;
        REQUIRE(log_scan_search(log, &search, &offset, matches) && offset <= log->length);
        json_array_extend(all, matches);
        json_decref(matches);
        if (json_array_size(all) >= PAGES)
            search.limit = SIZE_MAX;
    }
    return all;
}

/* The input is a search text and then a log. No line may be listed twice, paging may not lose a
 * match, and a plain match must be found. */
static void fuzz_log_search(struct input input)
{
    const char *text = fuzz_line(&input);
    if (!*text || strlen(text) > LOG_SCAN_TEXT_LIMIT)
        return;
    struct log_reader log = {fuzz_file(input), .length = (int64_t)input.length};
    for (int as_words = 0; as_words < 2; as_words++) {
        json_t *whole = search_log(&log, text, as_words, SIZE_MAX);
        json_t *paged = search_log(&log, text, as_words, 1);
        REQUIRE(json_equal(whole, paged));
        for (size_t i = 0, before = 0; i < json_array_size(whole); i++) {
            size_t at = (size_t)json_integer_value(json_array_get(whole, i));
            REQUIRE(at >= before && at < input.length);
            REQUIRE(!i || memchr(input.text + before, '\n', at - before));
            before = at;
        }
        if (!as_words && !memchr(input.text, '\033', input.length) && strstr(input.text, text))
            REQUIRE(json_array_size(whole));
        json_decref(whole);
        json_decref(paged);
    }
    log_reader_close(&log);
}

const struct target SEARCH_TARGETS[] = {
    {"log-search", fuzz_log_search},
    {0},
};
