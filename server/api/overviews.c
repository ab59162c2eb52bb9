/* The dashboard's overviews: daily pass rates, the grid of commits by devices, and filter names. */
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/api/device_filter.h"
#include "server/api/live_state.h"
#include "server/api/routes.h"
#include "server/db/queries/overviews.h"

#define DAYS_DEFAULT 14
#define DAYS_LIMIT 366
#define NAME_DAYS 90
#define ROW_LIMIT 200
#define COLUMNS_ON_PAGE 48

static int64_t start_of_last(int64_t days)
{
    return query_start_of_days(days, service_now().wall);
}

static const char *group_of(const struct http_request *request)
{
    const char *group = http_query(request, "group");
    return group ? group : OVERVIEW_GROUPS[0];
}

static bool is_by_device(const struct http_request *request)
{
    return text_equal(group_of(request), OVERVIEW_GROUPS[0]);
}

static bool parse_filters(struct http_request *request, struct query_parameters *parameters)
{
    *parameters = api_run_filters(request);
    parameters->key = group_of(request);
    if (text_index(OVERVIEW_GROUPS, parameters->key) < 0) {
        char *choices = text_choices(OVERVIEW_GROUPS);
        http_reply_error(request, 400, "'%.40s' is no group; give %s", parameters->key, choices);
        free(choices);
        return false;
    }
    if (http_query(request, "where") && !is_by_device(request)) {
        http_reply_error(request, 400, "where picks devices; leave it out, or group by device");
        return false;
    }
    return api_parse_page(request, parameters) &&
           params_int(request, "limit", 1, ROW_LIMIT, &parameters->limit);
}

/* ---- Trends ---- */

struct trends_request {
    struct http_request *request;
    int64_t *devices;
    int64_t since;
    bool has_all_devices;
};

/* Devices that have no failures are listed in this order. */
enum rank { RANK_COMPUTE, RANK_HOST, RANK_RETIRED, RANK_COUNT };

static enum rank rank_of(const struct device *device)
{
    if (device_state_admin(device)->kind == ADMIN_RETIRE)
        return RANK_RETIRED;
    return attributes_is_host(&device->attrs) ? RANK_HOST : RANK_COMPUTE;
}

static int64_t *pick_devices(const struct scheduler *scheduler, const struct device_filter *filter)
{
    struct vec ranks[RANK_COUNT] = {0};
    for (size_t i = 0; i < scheduler->devices.count; i++) {
        struct device *device = scheduler->devices.items[i];
        if (device_filter_matches(filter, &device->attrs))
            vec_push(&ranks[rank_of(device)], device);
    }
    int64_t *ids = mem_alloc((scheduler->devices.count + 1) * sizeof(*ids));
    size_t count = 0;
    for (size_t rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < ranks[rank].count; i++)
            ids[count++] = ((const struct device *)ranks[rank].items[i])->id;
        vec_free(&ranks[rank]);
    }
    return ids;
}

/* Adds the totals "counts" and "pass_rate" to a row, if it has any days. */
static void add_up_days(json_t *row)
{
    const json_t *days = json_object_get(row, "days");
    struct counts sum = {0};
    for (size_t i = 0; i < json_array_size(days); i++) {
        struct counts day = counts_from_json(json_object_get(json_array_get(days, i), "counts"));
        counts_add(&sum, &day);
    }
    double rate;
    if (json_array_size(days))
        json_object_set_new(row, "counts", counts_to_json(&sum));
    if (counts_pass_rate(&sum, &rate))
        json_object_set_new(row, "pass_rate", json_real(rate));
}

static void on_trends(json_t *trends, const struct error *error, void *context)
{
    struct trends_request *pending = context;
    if (!api_read_failed(pending->request, trends, error, "rate")) {
        const json_t *rows = json_object_get(trends, "rows");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            json_t *row = json_array_get(rows, i);
            add_up_days(row);
            live_state_add_to_device(scheduler_of(pending->request),
                                     json_object_get(row, "device"));
        }
        add_up_days(json_object_get(trends, "total"));
        if (!pending->has_all_devices)
            json_object_del(trends, "total");
        json_set_int(trends, "since", pending->since);
        http_reply_json(pending->request, 200, trends);
    }
    free(pending->devices);
    free(pending);
}

void overviews_show_trends(struct http_request *request)
{
    const struct service *service = service_of(request);
    struct query_parameters parameters;
    struct device_filter filter;
    int64_t days = DAYS_DEFAULT;
    if (!parse_filters(request, &parameters) ||
        !params_int(request, "days", 1, DAYS_LIMIT, &days) || !device_filter_read(&filter, request))
        return;
    struct trends_request *pending = mem_alloc(sizeof(*pending));
    *pending = (struct trends_request){
        .request = request,
        .devices = is_by_device(request) ? pick_devices(service->scheduler, &filter) : NULL,
        .since = start_of_last(days),
        .has_all_devices = device_filter_is_empty(&filter),
    };
    device_filter_free(&filter);
    parameters.devices = pending->devices;
    parameters.since = pending->since;
    store_read_as(service->store, READ_ANALYSIS, query_trends, &parameters, on_trends, pending);
}

/* ---- The grid ---- */

struct grid_request {
    struct http_request *request;
    struct device_filter filter;
    int64_t first_column;
};

struct column {
    const char *key;
    const struct device *device; /* or NULL */
    bool has_verdict;            /* a passed or failed cell has been seen */
    bool failing;                /* the newest such cell is a failure */
};

static int compare_columns(const void *left, const void *right)
{
    const struct column *a = *(struct column *const *)left, *b = *(struct column *const *)right;
    if (a->failing != b->failing)
        return b->failing - a->failing;
    if (!a->device)
        return strverscmp(a->key, b->key);
    int order = strverscmp(attributes_device_name(&a->device->attrs),
                           attributes_device_name(&b->device->attrs));
    order = order ? order : strverscmp(a->device->host->name, b->device->host->name);
    return order ? order : strverscmp(a->key, b->key);
}

static struct column *find_column(const struct grid_request *pending, struct map *columns,
                                  const char *key)
{
    struct column *column = map_get(columns, key);
    int64_t id;
    if (column)
        return column;
    column = mem_alloc(sizeof(*column));
    column->key = key;
    if (is_by_device(pending->request) && text_to_int(key, &id))
        column->device = scheduler_device(scheduler_of(pending->request), id);
    map_put(columns, key, column);
    return column;
}

static void gather_columns(const struct grid_request *pending, const json_t *rows,
                           struct map *columns)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *key;
        json_t *cell;
        json_object_foreach (json_object_get(json_array_get(rows, i), "cells"), key, cell) {
            struct column *column = find_column(pending, columns, key);
            enum exit_status status =
                verdict_exit_status(verdict_from_name(json_get_text(cell, "status")));
            if (!column->has_verdict)
                column->failing = status == EXIT_TESTS_FAILED;
            column->has_verdict |= status != EXIT_NO_ANSWER;
        }
    }
}

static json_t *describe_column(const struct scheduler *scheduler, const struct column *column)
{
    json_t *json = json_object();
    if (column->device)
        json_object_set_new(json, "device", live_state_describe_device(scheduler, column->device));
    else if (*column->key)
        json_set_text(json, "value", column->key);
    return json;
}

/* Selects a page of columns, and converts each row's cells to an array in that order. */
static void build_columns(const struct grid_request *pending, json_t *grid)
{
    json_t *rows = json_object_get(grid, "rows");
    struct map by_key = {0};
    struct vec columns = {0};
    struct map_cursor cursor = {0};
    gather_columns(pending, rows, &by_key);
    for (struct column *column; (column = map_next(&by_key, &cursor));) {
        if (!column->device || device_filter_matches(&pending->filter, &column->device->attrs))
            vec_push(&columns, column);
    }
    if (columns.count)
        qsort((void *)columns.items, columns.count, sizeof(*columns.items), compare_columns);

    size_t first = (size_t)pending->first_column;
    size_t end = first + COLUMNS_ON_PAGE < columns.count ? first + COLUMNS_ON_PAGE : columns.count;
    json_t *headings = json_array();
    for (size_t i = first; i < end; i++)
        json_array_append_new(headings,
                              describe_column(scheduler_of(pending->request), columns.items[i]));
    /* This keeps the old cells alive, since they own the columns' keys. */
    json_t *old_cells = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i), *old = json_object_get(row, "cells");
        json_t *cells = json_array();
        for (size_t j = first; j < end; j++) {
            json_t *cell = json_object_get(old, ((const struct column *)columns.items[j])->key);
            json_array_append(cells, cell ? cell : json_null());
        }
        json_array_append(old_cells, old);
        json_object_set_new(row, "cells", cells);
    }
    json_object_set_new(grid, "columns", headings);
    json_set_int(grid, "column_count", (int64_t)columns.count);
    if (end < columns.count)
        json_set_int(grid, "next_column", (int64_t)end);
    json_decref(old_cells);
    vec_free(&columns);
    map_free(&by_key, free);
}

static void on_grid(json_t *grid, const struct error *error, void *context)
{
    struct grid_request *pending = context;
    if (!api_read_failed(pending->request, grid, error, "run")) {
        build_columns(pending, grid);
        http_reply_json(pending->request, 200, grid);
    }
    device_filter_free(&pending->filter);
    free(pending);
}

void overviews_show_grid(struct http_request *request)
{
    const struct service *service = service_of(request);
    struct query_parameters parameters;
    struct grid_request *pending = mem_alloc(sizeof(*pending));
    pending->request = request;
    if (parse_filters(request, &parameters) &&
        params_int(request, "column", 0, INT32_MAX, &pending->first_column) &&
        device_filter_read(&pending->filter, request))
        store_read_as(service->store, READ_ANALYSIS, query_grid, &parameters, on_grid, pending);
    else
        free(pending);
}

/* ---- Names ---- */

void overviews_list_names(struct http_request *request)
{
    struct query_parameters parameters = {.project = http_query(request, "project"),
                                          .since = start_of_last(NAME_DAYS)};
    api_reply_with_query(request, query_filter_choices, &parameters, "name");
}
