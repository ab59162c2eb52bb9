#include "common/report/report.h"

#include <stdlib.h>

void report_free(struct report *report)
{
    free(report->incomplete_reason);
    free(report->skip_reason);
    results_free(&report->results);
    *report = (struct report){0};
}
