/* What GoogleTest prints where it skips tests. Nothing here keeps state. */
#pragma once

/* The message of a test that GoogleTest's report lists as completed although it never started. */
#define GTEST_NEVER_STARTED "the global environment skipped every test"

/* The reason of the first "file:line: Skipped" in the text, for the caller to free; or NULL if the
 * text has no skip. Without a reason it is GTEST_NEVER_STARTED. */
char *gtest_skip_reason(const char *text);
/* The same if the text is all that a program printed, and its global environment skipped. */
char *gtest_skip_environment_reason(const char *output);
