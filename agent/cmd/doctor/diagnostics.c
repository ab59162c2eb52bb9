#include "agent/cmd/doctor/diagnostics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/table.h"
#include "common/util/text.h"

#define SEPARATOR "; "
#define STATUS_WIDTH 9
#define CHECK_WIDTH 13

static const char *const STATUS_NAMES[] = {"ok", "skipped", "warning", "fault"};
static const enum style STATUS_STYLES[] = {STYLE_GOOD, STYLE_DIM, STYLE_WARNING, STYLE_BAD};

static void print_remark(const json_t *remark, enum checkup_status status)
{
    const char *name = STATUS_NAMES[status];
    const char *remedy = json_get_text(remark, "remedy");
    bool colour = stream_has_colour(stdout);
    struct buffer out = {0};
    style_add(&out, colour, STATUS_STYLES[status], name);
    buffer_printf(&out, "%*s%-*s", STATUS_WIDTH - (int)strlen(name), "", CHECK_WIDTH,
                  json_get_text(remark, "check"));
    style_add(&out, colour, STYLE_PLAIN, json_get_text(remark, "message"));
    if (remedy) {
        buffer_printf(&out, "\n%*sRemedy: ", STATUS_WIDTH + CHECK_WIDTH, "");
        style_add(&out, colour, STYLE_BOLD, remedy);
    }
    puts(buffer_text(&out));
    fflush(stdout); /* the next check may take a while */
    buffer_free(&out);
}

void checkup_add(struct checkup *checkup, const char *check, enum checkup_status status,
                 const char *format, ...)
{
    char text[2 * sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    char *separator = status == CHECKUP_OK ? NULL : strstr(text, SEPARATOR);
    if (separator)
        *separator = '\0';
    json_t *remark = json_pack("{s:s,s:s}", "check", check, "status", STATUS_NAMES[status]);
    json_set_text(remark, "message", text);
    json_set_text(remark, "remedy", separator ? separator + strlen(SEPARATOR) : NULL);
    if (!checkup->json)
        print_remark(remark, status);
    json_array_append_new(checkup->remarks, remark);
}

bool checkup_fault(struct checkup *checkup, const char *check, const char *message,
                   const char *fallback)
{
    bool has_remedy = strstr(message, SEPARATOR) != NULL;
    checkup_add(checkup, check, CHECKUP_FAULT, "%s%s%s", message, has_remedy ? "" : SEPARATOR,
                has_remedy ? "" : fallback);
    return false;
}

static int64_t count(const struct checkup *checkup, enum checkup_status status)
{
    int64_t found = 0;
    for (size_t i = 0; i < json_array_size(checkup->remarks); i++)
        found += text_equal(json_get_text(json_array_get(checkup->remarks, i), "status"),
                            STATUS_NAMES[status]);
    return found;
}

int checkup_finish(struct checkup *checkup)
{
    int64_t faults = count(checkup, CHECKUP_FAULT);
    int64_t warnings = count(checkup, CHECKUP_WARNING);
    json_t *report = json_pack("{s:o,s:I,s:I}", "checks", checkup->remarks, "faults",
                               (json_int_t)faults, "warnings", (json_int_t)warnings);
    if (checkup->json)
        json_print(report);
    else
        printf("\n%" PRId64 " fault%s, %" PRId64 " warning%s\n", faults, text_plural(faults),
               warnings, text_plural(warnings));
    json_decref(report);
    return faults ? EXIT_TESTS_FAILED : EXIT_PASSED;
}
