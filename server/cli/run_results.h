/* Prints the results of a run, with the findings and log excerpts that explain them. */
#pragma once

#include "server/cli/cli.h"

/*
 * Prints the table of jobs, why jobs are waiting or did not pass, the findings, and the verdict. It
 * fetches the findings and the ends of logs from the server, and omits them if that fails. With
 * --json, it prints only the run.
 */
void run_results_print(struct cli *cli, const json_t *run);
