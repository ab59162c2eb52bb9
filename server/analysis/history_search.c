/* Shows whether the jobs that match a failure search share a card, driver or other attribute. */
#include <stdlib.h>
#include <string.h>

#include "common/protocol/device.h"
#include "common/util/map.h"
#include "common/util/text.h"
#include "server/analysis/history.h"
#include "server/analysis/only_on.h"
#include "server/db/queries/failure_search.h"
#include "server/db/results/failures.h"

#define HINTS_COMPARED 20

/* counts is {key: {value: {"value", "matches", "jobs"}}}. */
static void count_attributes(json_t *counts, json_t *attrs, const char *field, int64_t count)
{
    static const char *const duplicate_card_keys[] = {"uuid", "pci", NULL};
    const char *key;
    json_t *unused;
    json_object_foreach (attrs, key, unused) {
        char *value = text_index(duplicate_card_keys, key) < 0 ? attribute_text(attrs, key) : NULL;
        if (!value)
            continue;
        if (!json_object_get(counts, key))
            json_object_set_new(counts, key, json_object());
        json_t *values = json_object_get(counts, key);
        if (!json_object_get(values, value))
            json_object_set_new(values, value,
                                json_pack("{s:s, s:i}", "value", value, "matches", 0));
        json_t *entry = json_object_get(values, value);
        json_set_int(entry, field, json_get_int(entry, field) + count);
        free(value);
    }
}

static int by_matches(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int64_t gap = json_get_int(b, "matches") - json_get_int(a, "matches");
    return gap ? (gap > 0) - (gap < 0)
               : strcmp(json_get_text_or(a, "value", ""), json_get_text_or(b, "value", ""));
}

static json_t *breakdown_of(json_t *counts)
{
    json_t *breakdown = json_object(), *values, *entry;
    const char *key, *value;
    json_object_foreach (counts, key, values) {
        struct vec entries = {0};
        json_object_foreach (values, value, entry)
            vec_push(&entries, entry);
        if (entries.count)
            qsort(entries.items, entries.count, sizeof(void *), by_matches);
        json_t *list = json_array();
        for (size_t i = 0; i < entries.count; i++)
            json_array_append(list, entries.items[i]);
        json_object_set_new(breakdown, key, list);
        vec_free(&entries);
    }
    return breakdown;
}

/* Returns the attribute that all the matches' messages point to, or NULL. */
static const char *common_hint(const json_t *matches)
{
    const char *hint = NULL;
    for (size_t i = 0; i < json_array_size(matches) && i < HINTS_COMPARED; i++) {
        struct triage triage;
        failure_triage_texts(TEST_FAILED, json_array_get(matches, i), &triage);
        if (!triage.attribute || (hint && !text_equal(hint, triage.attribute)))
            return NULL;
        hint = triage.attribute;
    }
    return hint;
}

json_t *history_search(struct db *db, const struct query_parameters *parameters)
{
    json_t *page = query_failure_search(db, parameters);
    const json_t *matches = json_object_get(page, "matches"), *jobs = json_object_get(page, "jobs");
    json_t *counts = json_object(), *failing = json_array(), *passing = json_array();
    bool all_jobs = json_is_true(json_object_get(page, "all_jobs"));
    struct map matched_devices = {0}; /* keyed by the JSON text of their attributes */
    for (size_t i = 0; i < json_array_size(matches); i++) {
        json_t *attrs =
            json_object_get(json_object_get(json_array_get(matches, i), "device"), "attrs");
        char *text = json_to_text(attrs);
        count_attributes(counts, attrs, "matches", 1);
        if (!map_get(&matched_devices, text))
            json_array_append(failing, attrs);
        map_put(&matched_devices, text, page);
        free(text);
    }
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *attrs = json_object_get(json_array_get(jobs, i), "attrs");
        int64_t count = json_get_int(json_array_get(jobs, i), "count");
        char *text = json_to_text(attrs);
        if (count) /* if not all jobs were counted, list the value without a total */
            count_attributes(counts, attrs, all_jobs ? "jobs" : "matches", all_jobs ? count : 0);
        if (count && !map_get(&matched_devices, text))
            json_array_append(passing, attrs);
        free(text);
    }
    json_object_del(page, "jobs");
    json_object_del(page, "all_jobs");
    json_object_set_new(page, "breakdown", breakdown_of(counts));
    json_object_update_new(page, only_on(failing, passing, NULL, common_hint(matches)));
    map_free(&matched_devices, NULL);
    json_decref(counts);
    json_decref(failing);
    json_decref(passing);
    return page;
}
