#include "common/report/report_reader.h"

#include <string.h>

#include "common/report/console/console.h"
#include "common/report/formats/junit.h"
#include "common/report/text/scan.h"

static bool starts_as_junit(const struct buffer *start)
{
    static const char *const signs[] = {"<testsuite", ":testsuite", "<testcase", "<!ENTITY"};
    const char *text = buffer_text(start);
    text += strspn(text, " \t\r\n");
    for (size_t i = 0; *text == '<' && i < ARRAY_SIZE(signs); i++) {
        if (memmem(start->data, start->length, signs[i], strlen(signs[i])))
            return true;
    }
    /* Other formats also have a TestSuite element, but not as their root. */
    const char *root = scan_optional(text, "<?xml%*>");
    root += strspn(root, " \t\r\n");
    return strncasecmp(root, "<testsuite", strlen("<testsuite")) == 0;
}

static bool read_junit(struct text_source *source, struct report *report, struct error *error)
{
    struct junit *junit = junit_open(report);
    while (junit_add(junit, source->text.data, source->text.length) && !source->ended) {
        buffer_truncate(&source->text, 0);
        text_source_fill(source);
    }
    return junit_close(junit, error);
}

bool report_read(int fd, struct report *report, struct error *error)
{
    return report_read_output(fd, NULL, report, error);
}

bool report_read_output(int fd, const char *command, struct report *report, struct error *error)
{
    struct text_source source = {.fd = fd};
    *report = (struct report){0};
    text_source_fill(&source);
    bool ok = starts_as_junit(&source.text) ? read_junit(&source, report, error)
                                            : console_read(&source, command, report, error);
    ok = text_source_close(&source, error) && ok;
    report->complete &= ok;
    return ok;
}
