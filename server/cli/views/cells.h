/* Adds table cells for the fields of API responses. A missing text or time is shown as "-". */
#pragma once

#include "common/util/json.h"
#include "common/util/table.h"

void cell_add_text(struct table *table, const json_t *json, const char *key);
void cell_add_int(struct table *table, const json_t *json, const char *key);
void cell_add_time(struct table *table, const json_t *json, const char *key);
/* The field holds microseconds. */
void cell_add_duration(struct table *table, const json_t *json, const char *key);
/* Adds a device's id and model, such as "#3 NVIDIA H100". */
void cell_add_device(struct table *table, const json_t *device);
void cell_add_host(struct table *table, const json_t *device);
/* Adds a test result's status, with a qualifier such as "(expected)" if it has one. */
void cell_add_status(struct table *table, const json_t *result);

/* Prints the table, or the line if_empty if the table has no cells. */
void cells_print(struct table *table, const char *if_empty);
