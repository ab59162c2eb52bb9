/* The current folder as a run's source. */
#pragma once

#include "server/cli/cli.h"

/* Sends the folder unless the server has it, and sets source, branch, commit and dirty in spec. */
bool source_upload(struct cli *cli, json_t *spec);
/* The same for just these paths from the current folder. Sets source alone. */
bool source_upload_paths(struct cli *cli, const struct strings *paths, json_t *spec);
