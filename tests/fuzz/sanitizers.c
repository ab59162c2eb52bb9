/* Fuzzes the search for sanitizer reports. */
#include <unistd.h>

#include "common/report/text/report_text.h"
#include "common/triage/describe.h"
#include "tests/fuzz/fuzz.h"

static void scan_bytewise(const char *bytes, size_t length, void *context)
{
    for (size_t i = 0; i < length; i++)
        sanitizer_scan_write(context, bytes + i, 1);
}

static void collect(const char *bytes, size_t length, void *context)
{
    buffer_append(context, bytes, length);
}

/* The same errors must be found however the text is split, and each must give a finding. */
static void fuzz_sanitizer(struct input input)
{
    struct buffer text = {0};
    int fd = fuzz_file(input);
    REQUIRE(report_text_read(fd, collect, &text, &(struct error){0}));
    close(fd);
    struct sanitizer_scan whole = {.further_errors = 3}, pieces = whole;
    sanitizer_scan_write(&whole, buffer_text(&text), text.length);
    scan_bytewise(buffer_text(&text), text.length, &pieces);
    sanitizer_scan_finish(&whole);
    sanitizer_scan_finish(&pieces);
    REQUIRE(whole.errors.count == pieces.errors.count);
    for (size_t i = 0; i < whole.errors.count; i++) {
        const struct sanitizer_error *error = whole.errors.items[i], *same = pieces.errors.items[i];
        struct triage triage;
        describe_sanitizer_error(&triage, error);
        REQUIRE(text_equal(error->report.data, same->report.data) && triage.kind != TRIAGE_OTHER);
    }
    sanitizer_scan_free(&whole);
    sanitizer_scan_free(&pieces);
    buffer_free(&text);
}

const struct target SANITIZER_TARGETS[] = {
    {"sanitizer", fuzz_sanitizer},
    {0},
};
