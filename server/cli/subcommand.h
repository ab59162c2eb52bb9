/* Commands whose first word says what to do with a named thing: `secret set`, `project show`. */
#pragma once

#include "server/cli/cli.h"

/* A table ends with a zeroed entry. */
struct subcommand {
    const char *name;
    size_t words; /* how many follow it */
    /* Returns the server's answer, or NULL with cli->error set. */
    json_t *(*call)(struct cli *cli);
    void (*print)(const struct cli *cli, const json_t *response);
};

/* Returns as a command does. */
int subcommand_run(struct cli *cli, const struct subcommand *subcommands);
/* Adds "/api/v1/COLLECTION/" and the word that follows the verb. */
void verbs_add_path(const struct cli *cli, const char *collection, struct buffer *path);
