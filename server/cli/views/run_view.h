/* A run as people read it. Everything here adds lines to a buffer. */
#pragma once

#include "common/util/table.h"
#include "server/cli/cli.h"

/* "Run 12: mylib, main at 3f2a1c9 (modified)" */
void run_view_heading(const json_t *run, struct buffer *out, bool colour);
/* A row a job, for at most that many: the ones that are not done come first if some must go. */
void run_view_jobs(const json_t *run, size_t limit, struct buffer *out, bool colour, size_t width);
/* A line for each kind of device or platform that a run, or a dry run, leaves out. */
void run_view_left_out(const json_t *run, struct buffer *out);
/* "job 13 (unit on NVIDIA H100 #3, gpu-01)", for the caller to free. */
char *run_view_job_label(const json_t *job);
/* A job's verdict or else its state, and the style for it. */
const char *run_view_status(const json_t *job_or_run, enum style *style);

/* Prints the table, then why jobs wait or did not pass, the findings and the verdict. */
void run_results_print(struct cli *cli, const json_t *run);
