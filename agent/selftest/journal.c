#include "agent/selftest/journal.h"

#include <errno.h>
#include <unistd.h>

#include "common/os/clock.h"

/* At once, and over what the test's line said before. */
static void write_line(struct journal *journal, const struct test_result *result)
{
    fflush(stdout);
    if (!journal->results)
        return;
    if (fseeko(journal->results, journal->line, SEEK_SET) != 0 ||
        ftruncate(fileno(journal->results), journal->line) != 0 ||
        !test_result_write(result, journal->results) || fflush(journal->results) != 0)
        journal->write_errno = errno;
}

void journal_begin(struct journal *journal, const char *api, const char *test)
{
    journal->name = mem_printf("%s::%s", api, test);
    journal->line = journal->results ? ftello(journal->results) : 0;
    write_line(journal, &(struct test_result){journal->name, TEST_CRASHED, -1});
    journal->start = clock_steady();
}

static void finish(struct journal *journal, enum test_status status, const char *message,
                   const char *detail)
{
    int64_t microseconds = (clock_steady() - journal->start) * 1000;
    printf("%s %s%s%s\n", journal->name, TEST_STATUS_NAMES[status], message ? ": " : "",
           message ? message : "");
    if (detail && *detail)
        puts(detail);
    write_line(journal, &(struct test_result){journal->name, status, microseconds, (char *)message,
                                              (char *)detail});
    mem_replace(&journal->name, NULL);
}

bool journal_end(struct journal *journal, bool passed, const struct error *error,
                 const char *detail)
{
    if (passed)
        finish(journal, TEST_PASSED, NULL, NULL);
    else
        finish(journal, TEST_FAILED, error->message, detail);
    journal->failed |= !passed;
    return passed;
}

void journal_skip(struct journal *journal, const char *api, const char *test, const char *reason)
{
    journal_begin(journal, api, test);
    finish(journal, TEST_SKIPPED, reason, NULL);
}
