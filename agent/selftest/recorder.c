#include "agent/selftest/recorder.h"

#include <errno.h>
#include <unistd.h>

#include "common/os/clock.h"

/* Replaces the running test's line in the results file, and flushes the file. */
static void write_line(struct recorder *recorder, const struct test_result *result)
{
    fflush(stdout);
    if (!recorder->results)
        return;
    if (fseeko(recorder->results, recorder->line, SEEK_SET) != 0 ||
        ftruncate(fileno(recorder->results), recorder->line) != 0 ||
        !test_result_write(result, recorder->results) || fflush(recorder->results) != 0)
        recorder->write_errno = errno;
}

void recorder_begin(struct recorder *recorder, const char *api, const char *test)
{
    recorder->name = mem_printf("%s::%s", api, test);
    recorder->line = recorder->results ? ftello(recorder->results) : 0;
    write_line(recorder, &(struct test_result){recorder->name, TEST_CRASHED, -1});
    recorder->start = clock_monotonic();
}

static void finish(struct recorder *recorder, enum test_status status, const char *message,
                   const char *detail)
{
    int64_t microseconds = (clock_monotonic() - recorder->start) * 1000;
    printf("%s %s%s%s\n", recorder->name, TEST_STATUS_NAMES[status], message ? ": " : "",
           message ? message : "");
    if (detail && *detail)
        puts(detail);
    write_line(recorder, &(struct test_result){recorder->name, status, microseconds,
                                               (char *)message, (char *)detail});
    mem_replace(&recorder->name, NULL);
}

bool recorder_end(struct recorder *recorder, bool passed, const struct error *error,
                  const char *detail)
{
    if (passed)
        finish(recorder, TEST_PASSED, NULL, NULL);
    else
        finish(recorder, TEST_FAILED, error->message, detail);
    recorder->failed |= !passed;
    return passed;
}

void recorder_skip(struct recorder *recorder, const char *api, const char *test, const char *reason)
{
    recorder_begin(recorder, api, test);
    finish(recorder, TEST_SKIPPED, reason, NULL);
}
