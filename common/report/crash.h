/*
 * Recognises a failure that its runner describes as a crash. Such a test has a verdict, so it
 * counts as failed, and MARK_CRASH says how it failed.
 */
#pragma once

#include "common/protocol/result.h"

/* Sets MARK_CRASH on a failed test whose message or detail names a crash. own_process says that the
 * text is CTest's, so the detail is all that the test's process printed. */
void crash_mark(struct test_result *result, bool own_process);

/* Returns whether a failure's message is a runner's report that the test timed out or could not be
 * started. Such a test produced no result, so `expect` does not excuse it. message may be NULL. */
bool crash_is_timeout_or_not_run(const char *message);
