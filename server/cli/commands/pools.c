/* ci-farm pools lists the Slurm pools, their allocations and their last errors. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/util/table.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/commands/commands.h"
#include "server/cli/views/cells.h"

static void print_pools(const json_t *pools)
{
    struct table table = {"POOL|STATE|>DEVICE|>ALLOCATIONS|>WANTED|NEXT TRY"};
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        const char *state = json_get_text_or(pool, "state", "-");
        cell_add_text(&table, pool, "name");
        table_add(&table, text_equal(state, "failing") ? STYLE_BAD : STYLE_PLAIN, "%s", state);
        cell_add_int(&table, pool, "device");
        table_add(&table, STYLE_PLAIN, "%zu of %" PRId64,
                  json_array_size(json_object_get(pool, "allocations")), json_get_int(pool, "max"));
        cell_add_int(&table, pool, "wanted");
        cell_add_time(&table, pool, "retry_at");
    }
    table_print(&table);
}

static void add_allocation(struct table *table, const json_t *pool, const json_t *allocation)
{
    int64_t job = json_get_int(allocation, "slurm_job");
    const char *reason = json_get_text(allocation, "reason");
    cell_add_text(table, pool, "name");
    table_add(table, STYLE_PLAIN, job ? "%" PRId64 : "-", job);
    table_add(table, STYLE_PLAIN, reason ? "%s (%s)" : "%s",
              json_get_text_or(allocation, "state", "unknown"), reason);
    cell_add_text(table, allocation, "host");
    cell_add_int(table, allocation, "attempts");
}

static void print_allocations(const json_t *pools)
{
    struct table table = {"POOL|>SLURM JOB|STATE|HOST|>JOBS"};
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        const json_t *allocations = json_object_get(pool, "allocations");
        for (size_t j = 0; j < json_array_size(allocations); j++)
            add_allocation(&table, pool, json_array_get(allocations, j));
    }
    if (!table.cells.count)
        return;
    putchar('\n');
    table_print(&table);
}

static void print_errors(const json_t *pools)
{
    for (size_t i = 0; i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        const json_t *error = json_object_get(pool, "last_error");
        char *message = text_printable(json_get_text_or(error, "message", ""));
        if (error)
            printf("\nLast error of %s, at %s: %s\n", json_get_text_or(pool, "name", "-"),
                   units_time(json_get_int(error, "at")).text, message);
        free(message);
    }
}

static void print_all(const json_t *response)
{
    const json_t *pools = json_object_get(response, "pools");
    if (!json_array_size(pools)) {
        puts("The server has no Slurm pool; it reads them from its --slurm FILE.");
    } else {
        print_pools(pools);
        print_allocations(pools);
        print_errors(pools);
    }
}

static int run_pools(struct cli *cli)
{
    return cli_print_response(cli, cli_connect(cli) ? cli_get(cli, "/api/v1/pools") : NULL,
                              print_all);
}

const struct command POOLS_COMMAND = {
    "pools",
    "list the Slurm pools",
    {PROGRAM " pools", "",
     "Lists the server's Slurm pools, their allocations, and their last errors.",
     .takes_json = true},
    0,
    run_pools,
};
