/* Within comparisons: which samples stand in which column, and which columns are compared. */
#pragma once

#include "server/analysis/baseline.h"
#include "server/db/queries/queries.h"

struct column {
    struct vec samples;
    int64_t run_id; /* 0 if they may be of several runs */
    size_t set;     /* columns are compared within a set */
};

/* Each adds a struct column for every column, with samples that are past's. */
void columns_of_run(struct past *past, int64_t run_id, const char *suite, struct vec *columns);
void columns_of_devices(struct past *past, const struct query_parameters *parameters,
                        struct vec *columns);
/* Puts each of the first count columns in a set with its like among the rest. */
void columns_pair(const struct vec *columns, size_t count);

/* Whether a test of the suite that the column lacks is known not to have run there. */
bool column_names_all(const struct column *column, const char *suite);
json_t *column_to_json(const struct column *column);
void columns_free(struct vec *columns);
