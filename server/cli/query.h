/* Helpers for the commands that read from the server: filters, paging and downloads. */
#pragma once

#include "server/cli/cli.h"

/* clang-format off */
#define NAME_FILTER(name) \
    {#name, FIELD_TEXT, FLAG(name), .argument = "NAME", .help = "only this " #name}
#define PAGE_FLAGS \
    {"limit", FIELD_INT, FLAG(limit), 1, 10000, .argument = "N", .help = "the number of rows"}, \
    {"cursor", FIELD_INT, FLAG(page_cursor), 1, INT64_MAX, .argument = "N", \
     .help = "continue from the previous page"}
/* clang-format on */

/* Adds "name=value" to a path's query, unless value is 0. */
void query_add_number(struct buffer *path, const char *name, int64_t value);

/* Connects, fetches path, and frees it. Returns NULL with cli->error set on failure. */
json_t *query_get(struct cli *cli, struct buffer *path);
/*
 * Connects, adds the filter and paging flags to path, and fetches pages until the array named
 * `rows` is not empty or no page is left. Frees path. Returns NULL with cli->error set on failure.
 */
json_t *query_get_page(struct cli *cli, struct buffer *path, const char *rows);

/*
 * Connects, and copies the response's body to standard output. With --json, it prints {"format",
 * "text"} instead. Returns an exit status or COMMAND_FAILED.
 */
int query_download(struct cli *cli, const char *path, const char *format);

/* Prints how to get the next page, if there is one. */
void query_print_next_page(const json_t *page);
