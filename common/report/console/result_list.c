#include "common/report/console/result_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/report/crash.h"
#include "common/util/text.h"

struct entry *ledger_add(struct ledger *ledger, const char *name, enum mark mark)
{
    struct entry *entry = mem_alloc(sizeof(*entry));
    entry->result = (struct test_result){.name = mem_strdup(name), .microseconds = -1};
    entry->mark = mark;
    vec_push(&ledger->entries, entry);
    ledger->overflowed |= ledger->entries.count > RESULT_LIMIT;
    return entry;
}

struct entry *ledger_at(const struct ledger *ledger, size_t index)
{
    return ledger->entries.items[index];
}

const char *ledger_group(struct ledger *ledger, const char *name, size_t length)
{
    struct strings *groups = &ledger->groups;
    const char *last = groups->count ? groups->items[groups->count - 1] : NULL;
    if (!last || strncmp(last, name, length) != 0 || last[length])
        strings_take(groups, mem_strndup(name, length));
    return groups->items[groups->count - 1];
}

void ledger_set_text(struct ledger *ledger, struct entry *entry, const char *message,
                     const char *detail)
{
    test_result_set_text(&entry->result, message, detail, &ledger->text_bytes);
}

void ledger_set_output(struct ledger *ledger, struct entry *entry, const struct output *output)
{
    char *message = output_message(output, entry->mark == MARK_OPEN);
    char *detail = excerpt_detail(NULL, &output->text);
    ledger_set_text(ledger, entry, message, entry->mark == MARK_SKIPPED ? NULL : detail);
    free(message);
    free(detail);
}

size_t ledger_count(const struct ledger *ledger, size_t from, enum mark mark)
{
    size_t count = 0;
    for (size_t i = from; i < ledger->entries.count; i++)
        count += ledger_at(ledger, i)->mark == mark;
    return count;
}

int64_t ledger_tests(const struct ledger *ledger)
{
    return (int64_t)(ledger->entries.count - ledger_count(ledger, 0, MARK_DROPPED));
}

void ledger_settle(struct ledger *ledger, size_t from, enum mark mark, int64_t wanted)
{
    int64_t count = (int64_t)ledger_count(ledger, from, mark);
    ledger->overflowed |= wanted > RESULT_LIMIT;
    for (; count < wanted && !ledger->overflowed; count++)
        ledger_add(ledger, NULL, mark);
    for (size_t i = ledger->entries.count; count > wanted && i > from; i--) {
        struct entry *entry = ledger_at(ledger, i - 1);
        if (entry->mark == mark && !entry->result.name) {
            entry->mark = MARK_DROPPED;
            count--;
        }
    }
}

struct entry *ledger_next_unnamed(const struct ledger *ledger, size_t *from, enum mark mark)
{
    while (*from < ledger->entries.count) {
        struct entry *entry = ledger_at(ledger, (*from)++);
        if (entry->mark == mark && !entry->result.name)
            return entry;
    }
    return NULL;
}

bool mark_is_failing(enum mark mark)
{
    return mark == MARK_FAILED || mark == MARK_ERROR || mark == MARK_UNEXPECTED_PASS;
}

static int gravity(enum mark mark)
{
    if (mark == MARK_OPEN)
        return 4;
    if (mark_is_failing(mark))
        return 3;
    return mark == MARK_PASSED || mark == MARK_EXCUSED_PASS ? 2 : mark != MARK_RERUN;
}

static void merge(struct ledger *ledger, struct entry *first, struct entry *later)
{
    struct test_result *kept = &first->result;
    first->was_retried |= first->mark == MARK_RERUN || later->mark == MARK_RERUN;
    kept->notes.marks |= later->result.notes.marks;
    if (gravity(later->mark) > gravity(first->mark)) {
        first->mark = later->mark;
        kept->microseconds = later->result.microseconds;
        ledger_set_text(ledger, first, later->result.message, later->result.detail);
    } else if (mark_is_failing(later->mark) && later->result.detail) {
        char *detail = kept->detail ? mem_printf("%s\n\n%s", kept->detail, later->result.detail)
                                    : mem_strdup(later->result.detail);
        ledger_set_text(ledger, first, kept->detail ? kept->message : later->result.message,
                        detail);
        free(detail);
    }
    ledger_set_text(ledger, later, NULL, NULL);
    later->mark = MARK_DROPPED;
}

void ledger_fold(struct ledger *ledger, size_t from)
{
    struct map firsts = {0};
    for (size_t i = from; i < ledger->entries.count; i++) {
        struct entry *entry = ledger_at(ledger, i);
        if (!entry->result.name || !entry->mark)
            continue;
        struct entry *first = map_get(&firsts, entry->result.name);
        if (first)
            merge(ledger, first, entry);
        else
            map_put(&firsts, entry->result.name, entry);
    }
    map_free(&firsts, NULL);
}

static enum test_status status_of(const struct entry *entry)
{
    if (entry->mark == MARK_OPEN)
        return TEST_CRASHED;
    if (mark_is_failing(entry->mark) || entry->mark == MARK_RERUN)
        return TEST_FAILED;
    if (entry->mark == MARK_SKIPPED || entry->mark == MARK_EXPECTED_FAILURE)
        return TEST_SKIPPED;
    return entry->was_retried ? TEST_FLAKY : TEST_PASSED;
}

static void free_entry(struct entry *entry)
{
    free(entry->result.name);
    free(entry->result.message);
    free(entry->result.detail);
    free(entry);
}

static void publish(struct entry *entry, struct repeats *repeats, struct results *results)
{
    struct test_result *result = &entry->result;
    if (result->unnamed)
        result->name = mem_printf("%s%sunnamed test %zu", entry->group ? entry->group : "",
                                  entry->group ? "::" : "", results->tests.count + 1);
    if (!result->message && entry->mark == MARK_EXPECTED_FAILURE)
        result->message = mem_strdup("expected failure");
    if (!result->message && entry->mark == MARK_UNEXPECTED_PASS)
        result->message = mem_strdup("unexpected success");
    crash_mark(result, false);
    repeats_add(repeats, results, result, entry->is_distinct);
}

void ledger_close(struct ledger *ledger, struct repeats *repeats, struct results *results)
{
    for (size_t i = 0; i < ledger->entries.count; i++) {
        struct entry *entry = ledger_at(ledger, i);
        entry->result.status = status_of(entry);
        entry->result.unnamed = !entry->result.name;
        if (entry->mark)
            repeats_survey(repeats, &entry->result);
    }
    for (size_t i = 0; i < ledger->entries.count; i++) {
        struct entry *entry = ledger_at(ledger, i);
        if (entry->mark)
            publish(entry, repeats, results);
        free_entry(entry);
    }
    ledger->entries.count = 0;
    ledger_free(ledger);
}

void ledger_free(struct ledger *ledger)
{
    for (struct entry *entry; (entry = vec_pop(&ledger->entries));)
        free_entry(entry);
    vec_free(&ledger->entries);
    strings_free(&ledger->groups);
    *ledger = (struct ledger){0};
}

/* In ".Fatal" the F belongs to the word, and in ".Fpython:" it does not. */
static size_t before_word(const char *text, size_t count)
{
    static const char *const whole_words[] = {"python", "pytest", "terminate", "test"};
    const char *next = text + count;
    for (size_t i = 0; i < ARRAY_SIZE(whole_words); i++) {
        if (text_starts_with(next, whole_words[i]))
            return count;
    }
    if (islower((unsigned char)*next)) {
        bool was_small = count && islower((unsigned char)text[count - 1]);
        count -= count && isalpha((unsigned char)text[count - 1]);
        count -= was_small && count && isupper((unsigned char)text[count - 1]);
    } else if (isupper((unsigned char)*next) && isupper((unsigned char)next[1])) {
        while (count && isupper((unsigned char)text[count - 1]))
            count--;
    }
    return count;
}

size_t marks_leading(const char *text, const char *alphabet)
{
    size_t count = strspn(text, alphabet);
    if (!count || !text[count])
        return count;
    if (text_starts_with(text, "./") || text_starts_with(text, "../"))
        return 0;
    count = before_word(text, count);
    /* Letters alone before a space are more likely a word, or the margin of a traceback. */
    return memchr(text, '.', count) || (text[count] != ' ' && text[count] != ':') ? count : 0;
}
