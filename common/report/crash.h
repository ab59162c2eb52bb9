/* Recognises failures that the runner describes as a crash, a timeout or a failure to start. A
 * crashed test that has a verdict counts as failed, and MARK_CRASH records how it failed. */
#pragma once

#include "common/protocol/result.h"

/* Sets MARK_CRASH on a failed test whose message or detail reports a crash. Pass own_process for
 * CTest's results, where the detail is the complete output of the test's process. */
void crash_mark(struct test_result *result, bool own_process);

/* Returns whether a failure's message is a runner's report that the test timed out or could not be
 * started. Such a test produced no result, so `expect` does not excuse it. message may be NULL. */
bool crash_is_timeout_or_not_run(const char *message);
