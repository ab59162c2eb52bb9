#include "agent/job/results_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "agent/job/spool.h"
#include "common/os/file.h"
#include "common/os/path.h"

#define BLOCK_SIZE 65536

bool results_file_checksum(const char *spool, struct checksum *checksum)
{
    int fd = open(path_in(spool, SPOOL_RESULTS).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return false;
    char block[BLOCK_SIZE];
    struct checksum_state state;
    ssize_t count = 0;
    checksum_start(&state);
    while (fd >= 0 && (count = read(fd, block, sizeof(block))) > 0)
        checksum_add(&state, block, (size_t)count);
    file_close(&fd);
    *checksum = checksum_finish(&state);
    return count == 0;
}

bool results_file_add_job_result(const char *spool, enum test_status status, const char *detail,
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
