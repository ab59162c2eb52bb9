/*
 * Each attempt's results are stored in order of test id, so the table is built by a merge. Each
 * round reads a block of results from every job, and emits the tests up to the lowest id at which a
 * full block ends.
 */
#include "server/analysis/comparison.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/analysis/columns.h"
#include "server/db/queries/lookups.h"

/* A page ends after reading about this many results, however few rows it has. */
#define RESULTS_READ 1000000
#define RESULTS_PER_ROUND 50000
#define CELL_LIMIT 200000

struct cell {
    struct stored_result result;
    const struct job_result *job_result;
    size_t column;
};

struct comparison {
    struct baseline_cache cache;
    const struct query_parameters *parameters;
    struct vec columns;
    struct map coverages; /* maps a suite to an array with the enum coverage of each column */
    const struct cell **row;
    json_t *rows;
    size_t row_limit;
    int64_t cursor;
};

enum coverage { SUITE_NOT_RUN, SUITE_PARTIAL, SUITE_COMPLETE };

static const char *coverages_of(struct comparison *comparison, const char *suite)
{
    char *coverages = map_get(&comparison->coverages, suite);
    if (coverages)
        return coverages;
    coverages = mem_alloc(comparison->columns.count + 1);
    for (size_t i = 0; i < comparison->columns.count; i++) {
        const struct column *column = comparison->columns.items[i];
        for (size_t j = 0; !coverages[i] && j < column->job_results.count; j++) {
            if (text_equal(((const struct job_result *)column->job_results.items[j])->suite, suite))
                coverages[i] =
                    column_lists_all_tests(column, suite) ? SUITE_COMPLETE : SUITE_PARTIAL;
        }
    }
    map_put(&comparison->coverages, suite, coverages);
    return coverages;
}

/* These bits extend the set that has one bit for each enum test_status. */
#define SEEN_ABSENT (1U << 8)
#define SEEN_UNKNOWN (1U << 9)
#define SEEN_FAILING (1U << TEST_FAILED | 1U << TEST_CRASHED)

/* A test that may not have run counts as different only from a failure. */
static bool row_differs(const struct comparison *comparison, const char *coverages)
{
    size_t count = comparison->columns.count;
    unsigned *seen = mem_alloc((count + 1) * sizeof(*seen));
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = comparison->row[i];
        seen[((const struct column *)comparison->columns.items[i])->set] |=
            cell                             ? 1U << cell->result.status
            : coverages[i] == SUITE_COMPLETE ? SEEN_ABSENT
            : coverages[i] == SUITE_PARTIAL  ? SEEN_UNKNOWN
                                             : 0;
    }
    bool differs = false;
    for (size_t set = 0; set <= count; set++) {
        unsigned known = seen[set] & ~SEEN_UNKNOWN;
        differs |= (known & (known - 1)) || ((seen[set] & SEEN_UNKNOWN) && (known & SEEN_FAILING));
    }
    free(seen);
    return differs;
}

static json_t *cell_to_json(const struct cell *cell, char coverage)
{
    if (!cell)
        return coverage == SUITE_COMPLETE ? json_pack("{s:s}", "status", "absent") : json_object();
    json_t *json = json_pack("{s:I, s:i, s:i}", "job", (json_int_t)cell->job_result->job_id,
                             "status", cell->result.status, "marks", cell->result.marks);
    query_format_result(json);
    if (cell->result.microseconds >= 0)
        json_set_int(json, "microseconds", cell->result.microseconds);
    return json;
}

/* All the cells belong to one test. */
static void add_row(struct comparison *comparison, const struct cell *cells, size_t count)
{
    memset(comparison->row, 0, comparison->columns.count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        /* A shard may list the tests of the others as skipped. */
        const struct cell **slot = &comparison->row[cells[i].column];
        if (!*slot || (*slot)->result.status == TEST_SKIPPED ||
            test_status_is_failing(cells[i].result.status))
            *slot = &cells[i];
    }
    const char *coverages = coverages_of(comparison, cells->job_result->suite);
    bool differs = row_differs(comparison, coverages);
    if (!differs && comparison->parameters->differing)
        return;
    json_t *row = lookup_test(comparison->cache.db, cells->result.test_id), *list = json_array();
    for (size_t i = 0; i < comparison->columns.count; i++)
        json_array_append_new(list, cell_to_json(comparison->row[i], coverages[i]));
    json_object_del(row, "project");
    json_set_bool(row, "differs", differs);
    json_object_set_new(row, "cells", list);
    json_array_append_new(comparison->rows, row);
}

static int by_test(const void *left, const void *right)
{
    int64_t a = ((const struct cell *)left)->result.test_id;
    int64_t b = ((const struct cell *)right)->result.test_id;
    return (a > b) - (a < b);
}

static bool is_full(const struct comparison *comparison)
{
    return json_array_size(comparison->rows) >= comparison->row_limit;
}

/* Advances the cursor, which becomes INT64_MAX at the end. Returns how many results it read. */
static size_t merge_round(struct comparison *comparison, size_t job_result_count, size_t block_size)
{
    struct cell *cells = mem_resize(NULL, job_result_count * block_size + 1, sizeof(*cells));
    struct stored_result *results = mem_resize(NULL, block_size, sizeof(*results));
    size_t count = 0, total = 0;
    int64_t last_test_id = INT64_MAX;
    for (size_t i = 0; i < comparison->columns.count; i++) {
        const struct vec *job_results =
            &((struct column *)comparison->columns.items[i])->job_results;
        for (size_t j = 0; j < job_results->count; j++) {
            size_t read = job_result_read_tests(comparison->cache.db, job_results->items[j],
                                                comparison->cursor, results, block_size);
            if (read == block_size && results[read - 1].test_id < last_test_id)
                last_test_id = results[read - 1].test_id;
            for (size_t k = 0; k < read; k++) {
                if (!(results[k].marks & (MARK_UNNAMED | MARK_UNCOUNTED)))
                    cells[count++] = (struct cell){results[k], job_results->items[j], i};
            }
            total += read;
        }
    }
    qsort(cells, count, sizeof(*cells), by_test);
    for (size_t start = 0, end = 0; start < count && cells[start].result.test_id <= last_test_id;
         start = end) {
        while (end < count && cells[end].result.test_id == cells[start].result.test_id)
            end++;
        add_row(comparison, cells + start, end - start);
        if (is_full(comparison))
            last_test_id = cells[start].result.test_id;
    }
    comparison->cursor = last_test_id;
    free(results);
    free(cells);
    return total;
}

static size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Builds the page, and frees the comparison's contents. */
static json_t *compare(struct comparison *comparison)
{
    const struct query_parameters *parameters = comparison->parameters;
    const struct vec *columns = &comparison->columns;
    json_t *headings = json_array();
    size_t job_result_count = 0;
    for (size_t i = 0; i < columns->count; i++) {
        json_array_append_new(headings, column_to_json(columns->items[i]));
        job_result_count += ((const struct column *)columns->items[i])->job_results.count;
    }
    comparison->row = mem_alloc((columns->count + 1) * sizeof(void *));
    comparison->rows = json_array();
    comparison->row_limit =
        min_size((size_t)parameters->limit, CELL_LIMIT / (columns->count + 1) + 1);
    comparison->cursor = parameters->cursor;
    size_t block_size = min_size(RESULTS_PER_ROUND / (job_result_count + 1) + 16,
                                 parameters->differing ? SIZE_MAX : comparison->row_limit + 1);
    for (size_t read = 0;
         comparison->cursor < INT64_MAX && !is_full(comparison) && read < RESULTS_READ;)
        read += merge_round(comparison, job_result_count, block_size);

    json_t *page = json_pack("{s:o, s:o}", "columns", headings, "rows", comparison->rows);
    if (comparison->cursor < INT64_MAX)
        json_set_int(page, "next", comparison->cursor);
    free(comparison->row);
    map_free(&comparison->coverages, free);
    columns_free(&comparison->columns);
    baseline_cache_free(&comparison->cache);
    return page;
}

/* Returns {"no_such_run": ID}, or NULL if the run exists. */
static json_t *check_run_exists(struct db *db, int64_t run_id)
{
    json_t *run = lookup_run(db, run_id);
    bool is_run = run && json_get_int(run, "run") == run_id;
    json_decref(run);
    return is_run ? NULL : json_pack("{s:I}", "no_such_run", (json_int_t)run_id);
}

json_t *comparison_of_run(struct db *db, const struct query_parameters *parameters)
{
    json_t *not_found = check_run_exists(db, parameters->id);
    if (not_found)
        return not_found;
    struct comparison comparison = {{db}, parameters};
    columns_of_run(&comparison.cache, parameters->id, parameters->suite, &comparison.columns);
    return compare(&comparison);
}

json_t *comparison_of_runs(struct db *db, const struct query_parameters *parameters)
{
    json_t *not_found = check_run_exists(db, parameters->id);
    if (not_found || (not_found = check_run_exists(db, parameters->other)))
        return not_found;
    struct comparison comparison = {{db}, parameters};
    columns_of_run(&comparison.cache, parameters->id, parameters->suite, &comparison.columns);
    size_t count = comparison.columns.count;
    columns_of_run(&comparison.cache, parameters->other, parameters->suite, &comparison.columns);
    columns_pair(&comparison.columns, count);
    return compare(&comparison);
}

json_t *comparison_of_devices(struct db *db, const struct query_parameters *parameters)
{
    json_t *not_found = parameters->id ? check_run_exists(db, parameters->id) : NULL;
    if (not_found)
        return not_found;
    struct comparison comparison = {{db}, parameters};
    columns_of_devices(&comparison.cache, parameters, &comparison.columns);
    return compare(&comparison);
}
