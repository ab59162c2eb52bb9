#include "agent/job/spool_results.h"

#include "agent/job/spool.h"
#include "common/os/path.h"

bool spool_results_add_whole(const char *spool, enum test_status status, const char *detail,
                             struct error *error)
{
    struct results results = {0};
    results_set_whole(&results, &(struct test_result){"", status, -1, .detail = (char *)detail});
    FILE *out = fopen(path_in(spool, SPOOL_RESULTS).text, "ae");
    bool ok = out && test_result_write(results.whole, out);
    if (out && fclose(out) != 0)
        ok = false;
    results_free(&results);
    return ok || error_errno(error, "cannot add to the results");
}
