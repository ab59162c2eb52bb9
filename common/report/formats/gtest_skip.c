#include "common/report/formats/gtest_skip.h"

#include <string.h>

#include "common/util/text.h"

char *gtest_skip_reason(const char *text)
{
    const char *reason = strstr(text, ": Skipped\n");
    if (!reason)
        return NULL;
    reason += strlen(": Skipped\n");
    size_t length = strcspn(reason, "\r\n");
    return length ? mem_strndup(reason, length) : mem_strdup(GTEST_NEVER_STARTED);
}

char *gtest_skip_environment_reason(const char *output)
{
    const char *start = strstr(output, "] Global test environment set-up.");
    bool ran_none =
        start && strstr(start, "] Global test environment tear-down") && !strstr(output, "[ RUN ");
    return ran_none ? gtest_skip_reason(start) : NULL;
}
