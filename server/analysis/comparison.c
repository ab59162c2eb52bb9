/*
 * Results are stored in order of test within each attempt, so a table is a merge. Each round reads
 * a stretch of every sample, and takes the tests up to where the shortest stretch ends.
 */
#include "server/analysis/comparison.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/analysis/columns.h"
#include "server/db/queries/lookups.h"

/* A page ends after reading about this many results, however few rows it has. */
#define RESULTS_READ 1000000
#define RESULTS_AT_ONCE 50000
#define CELL_LIMIT 200000

struct cell {
    struct stored_result result;
    const struct sample *sample;
    size_t column;
};

struct comparison {
    struct past past;
    const struct query_parameters *parameters;
    struct vec columns;
    struct map wholes; /* a suite -> for each column, its enum presence */
    const struct cell **row;
    json_t *rows;
    size_t row_limit;
    int64_t cursor;
};

enum presence { SUITE_NOT_RUN, SUITE_IN_PART, SUITE_WHOLE };

static const char *presences_of(struct comparison *comparison, const char *suite)
{
    char *presences = map_get(&comparison->wholes, suite);
    if (presences)
        return presences;
    presences = mem_alloc(comparison->columns.count + 1);
    for (size_t i = 0; i < comparison->columns.count; i++) {
        const struct column *column = comparison->columns.items[i];
        for (size_t j = 0; !presences[i] && j < column->samples.count; j++) {
            if (text_equal(((const struct sample *)column->samples.items[j])->suite, suite))
                presences[i] = column_names_all(column, suite) ? SUITE_WHOLE : SUITE_IN_PART;
        }
    }
    map_put(&comparison->wholes, suite, presences);
    return presences;
}

/* Beside the bits of enum test_status. */
#define SEEN_ABSENT (1U << 8)
#define SEEN_UNKNOWN (1U << 9)
#define SEEN_FAILING (1U << TEST_FAILED | 1U << TEST_CRASHED)

/* A test that may not have had its turn differs from a failure, and from nothing else. */
static bool row_differs(const struct comparison *comparison, const char *presences)
{
    size_t count = comparison->columns.count;
    unsigned *seen = mem_alloc((count + 1) * sizeof(*seen));
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = comparison->row[i];
        seen[((const struct column *)comparison->columns.items[i])->set] |=
            cell                            ? 1U << cell->result.status
            : presences[i] == SUITE_WHOLE   ? SEEN_ABSENT
            : presences[i] == SUITE_IN_PART ? SEEN_UNKNOWN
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

static json_t *cell_to_json(const struct cell *cell, char presence)
{
    if (!cell)
        return presence == SUITE_WHOLE ? json_pack("{s:s}", "status", "absent") : json_object();
    json_t *json = json_pack("{s:I, s:i, s:i}", "job", (json_int_t)cell->sample->job_id, "status",
                             cell->result.status, "marks", cell->result.marks);
    query_format_result(json);
    if (cell->result.microseconds >= 0)
        json_set_int(json, "microseconds", cell->result.microseconds);
    return json;
}

/* cells are those of one test. */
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
    const char *presences = presences_of(comparison, cells->sample->suite);
    bool differs = row_differs(comparison, presences);
    if (!differs && comparison->parameters->differing)
        return;
    json_t *row = lookup_test(comparison->past.db, cells->result.test_id), *list = json_array();
    for (size_t i = 0; i < comparison->columns.count; i++)
        json_array_append_new(list, cell_to_json(comparison->row[i], presences[i]));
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

/* Moves the cursor on, to INT64_MAX at the end. Returns how many results it read. */
static size_t merge_round(struct comparison *comparison, size_t sample_count, size_t stretch)
{
    struct cell *cells = mem_resize(NULL, sample_count * stretch + 1, sizeof(*cells));
    struct stored_result *results = mem_resize(NULL, stretch, sizeof(*results));
    size_t count = 0, total = 0;
    int64_t horizon = INT64_MAX;
    for (size_t i = 0; i < comparison->columns.count; i++) {
        const struct vec *samples = &((struct column *)comparison->columns.items[i])->samples;
        for (size_t j = 0; j < samples->count; j++) {
            size_t read = sample_results(comparison->past.db, samples->items[j], comparison->cursor,
                                         results, stretch);
            if (read == stretch && results[read - 1].test_id < horizon)
                horizon = results[read - 1].test_id;
            for (size_t k = 0; k < read; k++) {
                if (!(results[k].marks & (MARK_UNNAMED | MARK_UNCOUNTED)))
                    cells[count++] = (struct cell){results[k], samples->items[j], i};
            }
            total += read;
        }
    }
    qsort(cells, count, sizeof(*cells), by_test);
    for (size_t start = 0, end = 0; start < count && cells[start].result.test_id <= horizon;
         start = end) {
        while (end < count && cells[end].result.test_id == cells[start].result.test_id)
            end++;
        add_row(comparison, cells + start, end - start);
        if (is_full(comparison))
            horizon = cells[start].result.test_id;
    }
    comparison->cursor = horizon;
    free(results);
    free(cells);
    return total;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Frees what the comparison holds. */
static json_t *compare(struct comparison *comparison)
{
    const struct query_parameters *parameters = comparison->parameters;
    const struct vec *columns = &comparison->columns;
    json_t *headings = json_array();
    size_t sample_count = 0;
    for (size_t i = 0; i < columns->count; i++) {
        json_array_append_new(headings, column_to_json(columns->items[i]));
        sample_count += ((const struct column *)columns->items[i])->samples.count;
    }
    comparison->row = mem_alloc((columns->count + 1) * sizeof(void *));
    comparison->rows = json_array();
    comparison->row_limit = least((size_t)parameters->limit, CELL_LIMIT / (columns->count + 1) + 1);
    comparison->cursor = parameters->cursor;
    size_t stretch = least(RESULTS_AT_ONCE / (sample_count + 1) + 16,
                           parameters->differing ? SIZE_MAX : comparison->row_limit + 1);
    for (size_t read = 0;
         comparison->cursor < INT64_MAX && !is_full(comparison) && read < RESULTS_READ;)
        read += merge_round(comparison, sample_count, stretch);

    json_t *page = json_pack("{s:o, s:o}", "columns", headings, "rows", comparison->rows);
    if (comparison->cursor < INT64_MAX)
        json_set_int(page, "next", comparison->cursor);
    free(comparison->row);
    map_free(&comparison->wholes, free);
    columns_free(&comparison->columns);
    past_free(&comparison->past);
    return page;
}

/* NULL if it is a run. */
static json_t *complaint_about(struct db *db, int64_t run_id)
{
    json_t *run = lookup_run(db, run_id);
    bool is_run = run && json_get_int(run, "run") == run_id;
    json_decref(run);
    return is_run ? NULL : json_pack("{s:I}", "no_such_run", (json_int_t)run_id);
}

json_t *comparison_of_run(struct db *db, const struct query_parameters *parameters)
{
    json_t *complaint = complaint_about(db, parameters->id);
    if (complaint)
        return complaint;
    struct comparison comparison = {{db}, parameters};
    columns_of_run(&comparison.past, parameters->id, parameters->suite, &comparison.columns);
    return compare(&comparison);
}

json_t *comparison_of_runs(struct db *db, const struct query_parameters *parameters)
{
    json_t *complaint = complaint_about(db, parameters->id);
    if (complaint || (complaint = complaint_about(db, parameters->other)))
        return complaint;
    struct comparison comparison = {{db}, parameters};
    columns_of_run(&comparison.past, parameters->id, parameters->suite, &comparison.columns);
    size_t count = comparison.columns.count;
    columns_of_run(&comparison.past, parameters->other, parameters->suite, &comparison.columns);
    columns_pair(&comparison.columns, count);
    return compare(&comparison);
}

json_t *comparison_of_devices(struct db *db, const struct query_parameters *parameters)
{
    json_t *complaint = parameters->id ? complaint_about(db, parameters->id) : NULL;
    if (complaint)
        return complaint;
    struct comparison comparison = {{db}, parameters};
    columns_of_devices(&comparison.past, parameters, &comparison.columns);
    return compare(&comparison);
}
