/* Assigns job results to the columns of a comparison, and decides which columns are compared. */
#pragma once

#include "server/analysis/baseline.h"
#include "server/db/queries/queries.h"

struct column {
    struct vec job_results;
    int64_t run_id; /* 0 if the results may come from several runs */
    size_t set;     /* columns are compared within a set */
};

/* These two append a struct column for each column. The cache owns the job results. */
void columns_of_run(struct baseline_cache *cache, int64_t run_id, const char *suite,
                    struct vec *columns);
void columns_of_devices(struct baseline_cache *cache, const struct query_parameters *parameters,
                        struct vec *columns);
/* Pairs each of the first `count` columns with the most similar of the remaining columns. */
void columns_pair(const struct vec *columns, size_t count);

/* Returns true if every shard of the suite in this column reported all its tests. */
bool column_lists_all_tests(const struct column *column, const char *suite);
json_t *column_to_json(const struct column *column);
void columns_free(struct vec *columns);
