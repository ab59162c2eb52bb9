#include "agent/cmd/doctor/diagnostics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "common/util/table.h"
#include "common/util/text.h"

#define SEPARATOR "; "
#define STATUS_WIDTH 9
#define CHECK_WIDTH 13

static const char *const STATUS_NAMES[] = {"ok", "skipped", "warning", "fault"};
static const enum style STATUS_STYLES[] = {STYLE_GOOD, STYLE_DIM, STYLE_WARNING, STYLE_BAD};

static void print_entry(const char *check, enum diagnostic_status status, const char *message,
                        const char *remedy)
{
    const char *name = STATUS_NAMES[status];
    bool colour = stream_has_colour(stdout);
    struct buffer out = {0};
    style_add(&out, colour, STATUS_STYLES[status], name);
    buffer_printf(&out, "%*s%-*s", STATUS_WIDTH - (int)strlen(name), "", CHECK_WIDTH, check);
    style_add(&out, colour, STYLE_PLAIN, message);
    if (remedy) {
        buffer_printf(&out, "\n%*sRemedy: ", STATUS_WIDTH + CHECK_WIDTH, "");
        style_add(&out, colour, STYLE_BOLD, remedy);
    }
    puts(buffer_text(&out));
    fflush(stdout); /* the next check may take a while */
    buffer_free(&out);
}

void diagnostics_add(struct diagnostics *diagnostics, const char *check,
                     enum diagnostic_status status, const char *format, ...)
{
    char text[2 * sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    char *separator = status == DIAGNOSTIC_OK ? NULL : strstr(text, SEPARATOR);
    if (separator)
        *separator = '\0';
    const char *remedy = separator ? separator + strlen(SEPARATOR) : NULL;
    diagnostics->faults += status == DIAGNOSTIC_FAULT;
    diagnostics->warnings += status == DIAGNOSTIC_WARNING;
    if (!diagnostics->json) {
        print_entry(check, status, text, remedy);
        return;
    }
    json_t *entry = json_pack("{s:s,s:s}", "check", check, "status", STATUS_NAMES[status]);
    json_set_text(entry, "message", text);
    json_set_text(entry, "remedy", remedy);
    json_array_append_new(diagnostics->json, entry);
}

bool diagnostics_fault(struct diagnostics *diagnostics, const char *check, const char *message,
                       const char *fallback)
{
    bool has_remedy = strstr(message, SEPARATOR) != NULL;
    diagnostics_add(diagnostics, check, DIAGNOSTIC_FAULT, "%s%s%s", message,
                    has_remedy ? "" : SEPARATOR, has_remedy ? "" : fallback);
    return false;
}

int diagnostics_finish(struct diagnostics *diagnostics)
{
    int64_t faults = diagnostics->faults;
    int64_t warnings = diagnostics->warnings;
    if (diagnostics->json) {
        json_t *report = json_pack("{s:o,s:I,s:I}", "checks", diagnostics->json, "faults",
                                   (json_int_t)faults, "warnings", (json_int_t)warnings);
        json_print(report);
        json_decref(report);
    } else {
        printf("\n%" PRId64 " fault%s, %" PRId64 " warning%s\n", faults, text_plural(faults),
               warnings, text_plural(warnings));
    }
    return faults ? EXIT_TESTS_FAILED : EXIT_PASSED;
}
