/* What the commands that only report share: pages, downloads and cells. */
#pragma once

#include "common/util/table.h"
#include "server/cli/cli.h"

/* clang-format off */
#define PROJECT_FLAG {"project", FIELD_TEXT, FLAG(project), .argument = "NAME", .help = "only this project"}
#define SUITE_FLAG {"suite", FIELD_TEXT, FLAG(suite), .argument = "NAME", .help = "only this suite"}
#define BRANCH_FLAG {"branch", FIELD_TEXT, FLAG(branch), .argument = "NAME", .help = "only this branch"}
#define PAGE_FLAGS \
    {"limit", FIELD_INT, FLAG(limit), 1, 10000, .argument = "N", .help = "rows on a page"}, \
    {"cursor", FIELD_INT, FLAG(page_cursor), 1, INT64_MAX, .argument = "N", \
     .help = "go on from where a page ended"}
/* clang-format on */

/* Adds "name=value" to a path's query, unless value is 0. */
void query_add_number(struct buffer *path, const char *name, int64_t value);

/*
 * Connects, and gets the first page at path whose array `rows` is not empty, or else the last. It
 * adds the flags that filter and page, and frees path. NULL with cli->error set on failure.
 */
json_t *query_get_page(struct cli *cli, struct buffer *path, const char *rows);

/* These two return as a command does. */
/* Prints the answer, which may be NULL after a failure, and releases it. */
int cli_print_response(struct cli *cli, json_t *response, void (*print)(const json_t *response));
/* Connects, and copies the route's bytes to standard output; with --json, {"format", "text"}. */
int query_download(struct cli *cli, const char *path, const char *format);

/* Says how to get the next page, if there is one. */
void query_print_next_page(const json_t *page);

void cell_add_device(struct table *table, const json_t *device);
/* A test's status, or "-" for none. */
void cell_add_status(struct table *table, const json_t *result);
/* That key's microseconds, or "-". */
void cell_add_duration(struct table *table, const json_t *json, const char *key);
