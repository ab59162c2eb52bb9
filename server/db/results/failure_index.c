/*
 * An attempt's row starts with its project, suite and branch. Each is enclosed in its own control
 * character, so that filters can be searched for like text. The attempt's reason, messages and
 * traces follow. SQLite stores only which trigrams (three-character sequences) occur in the row.
 */
#include "server/db/results/failure_index.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/buffer.h"
#include "common/util/map.h"
#include "common/util/text.h"
#include "common/util/units.h"

/*
 * This limit bounds the writer's time. Indexing takes about 0.2 ms per KiB of traces, and ten times
 * that for random text. A longer text is indexed as TOO_LONG, which every search matches.
 */
#define BYTES_INDEXED (32 * KIB)
#define TOO_LONG "\4\4\4"
/* Each trigram costs a lookup, so a long query uses only this many, evenly spaced. */
#define TRIGRAMS_PER_QUERY 24

enum { PROJECT_DELIMITER = 1, SUITE_DELIMITER, BRANCH_DELIMITER };

static void add_name(struct buffer *words, char delimiter, const char *name)
{
    buffer_printf(words, "%c%s%c", delimiter, name ? name : "", delimiter);
}

/* ---- Writing ---- */

/* Skips duplicates, since many tests often fail with the same text. Stops at the size limit. */
static void add_once(struct failure_texts *texts, const char *text)
{
    if (!text || texts->all.length > BYTES_INDEXED || map_get(&texts->seen, text))
        return;
    map_put(&texts->seen, text, texts);
    buffer_add(&texts->all, text);
}

void failure_texts_add(struct failure_texts *texts, const struct test_result *test)
{
    texts->any = true;
    add_once(texts, test->message);
    add_once(texts, test->detail);
}

void failure_texts_free(struct failure_texts *texts)
{
    map_free(&texts->seen, NULL);
    buffer_free(&texts->all);
}

void failure_index_add(struct db *db, const struct result_batch *batch)
{
    const struct buffer *texts = &batch->texts.all;
    struct buffer words = {0};
    if (!batch->texts.any)
        return;
    add_name(&words, PROJECT_DELIMITER, batch->project);
    add_name(&words, SUITE_DELIMITER, batch->suite);
    add_name(&words, BRANCH_DELIMITER, batch->branch);
    buffer_add(&words, batch->reason ? batch->reason : "");
    buffer_add(&words, texts->length > BYTES_INDEXED ? TOO_LONG : buffer_text(texts));
    db_run(db, "INSERT INTO failure_index (rowid, words) VALUES (?, ?)",
           SQL_VALUES(SQL_INT(batch->attempt_id), SQL_TEXT(words.data)));
    buffer_free(&words);
}

/* ---- Searching ---- */

/* Returns the length in bytes of the first three characters, or 0 if there are not three. */
static size_t trigram_length(const char *text, size_t length)
{
    size_t used = 0;
    for (int i = 0; i < 3; i++) {
        size_t more = used < length ? text_char_length(text + used, length - used) : 0;
        if (!more)
            return 0;
        used += more;
    }
    return used;
}

/* Quotes each trigram, so that FTS5 reads nothing in the text as query syntax. */
static void add_trigrams(struct buffer *query, const char *text)
{
    size_t length = strlen(text), step = 1 + length / TRIGRAMS_PER_QUERY;
    for (size_t at = 0, due = 0; at < length; at++) {
        size_t count = at >= due ? trigram_length(text + at, length - at) : 0;
        if (!count)
            continue;
        due = at + step;
        buffer_separate(query, " AND ");
        buffer_add_char(query, '"');
        for (size_t i = at; i < at + count; i++)
            buffer_printf(query, "%c%s", text[i], text[i] == '"' ? "\"" : "");
        buffer_add_char(query, '"');
    }
}

static void add_filter(struct buffer *query, char delimiter, const char *name)
{
    struct buffer delimited = {0};
    if (name)
        add_name(&delimited, delimiter, name);
    add_trigrams(query, buffer_text(&delimited));
    buffer_free(&delimited);
}

char *failure_index_query(const struct query_parameters *parameters)
{
    struct buffer words = {0}, query = {0};
    add_trigrams(&words, parameters->text);
    if (words.length)
        buffer_printf(&query, "((%s) OR \"" TOO_LONG "\")", words.data);
    buffer_free(&words);
    add_filter(&query, PROJECT_DELIMITER, parameters->project);
    add_filter(&query, SUITE_DELIMITER, parameters->suite);
    add_filter(&query, BRANCH_DELIMITER, parameters->branch);
    return query.length ? buffer_take(&query) : NULL;
}
