/* Parses the messages that GoogleTest prints when it skips tests. */
#pragma once

/* The message of a test that GoogleTest's report lists as completed although it never started. */
#define GTEST_NEVER_STARTED "the global environment skipped every test"

/* Returns the reason after the first "file:line: Skipped", or GTEST_NEVER_STARTED if it gives none.
 * Returns NULL if the text has no skip. The caller frees the result. */
char *gtest_skip_reason(const char *text);
/* Returns the same for a program's complete output, but only if its global environment skipped. */
char *gtest_skip_environment_reason(const char *output);
