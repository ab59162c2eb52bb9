/* Draws an SVG badge with a project's latest verdict or a device's pass rate. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/routes.h"
#include "server/db/queries/overviews.h"

#define DAYS_DEFAULT 14
#define DAYS_LIMIT 366
#define LABEL_LIMIT 64
#define PADDING 6

#define GREEN "#1a7f37"
#define RED "#c62828"
#define GREY "#6b7380"

/* Estimates a character's width in pixels. SVG's textLength then fits the text in any font. */
static int width_of(char first_byte, size_t size)
{
    if (size > 2 || strchr("mwMW%@", first_byte))
        return 11;
    return strchr("fijlrtI !'(),-./:;[]|", first_byte) ? 4 : 7;
}

/* Appends text as XML, and returns its width. */
static int add_escaped(struct buffer *xml, const char *text)
{
    char *valid = text_repaired(text, strlen(text));
    char *line = text_printable(valid);
    size_t length = text_truncated_length(line, LABEL_LIMIT);
    int width = 0;
    for (size_t at = 0, size; at < length; at += size) {
        size = text_char_length(line + at, length - at);
        if (strchr("<>&\"'", line[at]))
            buffer_printf(xml, "&#%d;", line[at]);
        /* U+FFFE and U+FFFF are not valid XML. */
        else if (size == 3 && memcmp(line + at, "\xef\xbf\xbe", size) >= 0)
            buffer_add_char(xml, '?');
        else
            buffer_append(xml, line + at, size);
        width += width_of(line[at], size);
    }
    free(line);
    free(valid);
    return width;
}

static void add_half(struct buffer *svg, int x, int width, const char *colour, const char *text)
{
    buffer_printf(svg,
                  "<rect x=\"%d\" width=\"%d\" height=\"20\" fill=\"%s\"/>"
                  "<text x=\"%d\" y=\"14\" textLength=\"%d\" fill=\"#fff\">%s</text>",
                  x, width + 2 * PADDING, colour, x + PADDING, width, text);
}

static int64_t read_text(void *text, int64_t position, char *bytes, size_t capacity)
{
    memcpy(bytes, (const char *)text + position, capacity);
    return (int64_t)capacity;
}

static void send_badge(struct http_request *request, const char *label, const char *value,
                       const char *colour)
{
    struct buffer left = {0}, right = {0}, svg = {0};
    int left_width = add_escaped(&left, label), right_width = add_escaped(&right, value);
    buffer_printf(
        &svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"%d\" height=\"20\""
        " font-family=\"Verdana,DejaVu Sans,sans-serif\" font-size=\"11\">"
        "<title>%s: %s</title>",
        left_width + right_width + 4 * PADDING, buffer_text(&left), buffer_text(&right));
    add_half(&svg, 0, left_width, "#39424e", buffer_text(&left));
    add_half(&svg, left_width + 2 * PADDING, right_width, colour, buffer_text(&right));
    buffer_add(&svg, "</svg>\n");
    buffer_free(&left);
    buffer_free(&right);
    http_reply_stream(
        request, 200,
        &(struct http_stream){"image/svg+xml", (int64_t)svg.length, read_text, free, svg.data});
}

static void on_verdict(json_t *run, const struct error *error, void *request)
{
    if (api_read_failed(request, run, error, "project"))
        return;
    const char *verdict = json_get_text_or(run, "verdict", "no data");
    enum exit_status status = verdict_exit_status(verdict_from_name(verdict));
    send_badge(request, http_query(request, "project"), verdict,
               status == EXIT_PASSED         ? GREEN
               : status == EXIT_TESTS_FAILED ? RED
                                             : GREY);
    json_decref(run);
}

static const struct device *requested_device(const struct http_request *request)
{
    int64_t id;
    return text_to_int(http_query(request, "device"), &id)
               ? scheduler_device(scheduler_of(request), id)
               : NULL;
}

static void on_rate(json_t *rate, const struct error *error, void *request)
{
    if (api_read_failed(request, rate, error, "device"))
        return;
    struct counts counts = counts_from_json(json_object_get(rate, "counts"));
    int64_t total = counts.passed + counts.failed + counts.crashed;
    int64_t tenths = total ? counts.passed * 1000 / total : 0;
    char value[32];
    snprintf(value, sizeof(value), "%" PRId64 ".%" PRId64 "%%", tenths / 10, tenths % 10);
    send_badge(request, attributes_device_name(&requested_device(request)->attrs),
               total ? value : "no data",
               !total                   ? GREY
               : counts.passed == total ? GREEN
                                        : RED);
    json_decref(rate);
}

void badge_show(struct http_request *request)
{
    const struct service *service = service_of(request);
    const char *device = http_query(request, "device");
    int64_t days = DAYS_DEFAULT;
    if (!params_int(request, "days", 1, DAYS_LIMIT, &days))
        return;
    struct query_parameters parameters = api_run_filters(request);
    parameters.since = service_now().wall - (days - 1) * DAY;
    if (device && requested_device(request)) {
        parameters.id = requested_device(request)->id;
        store_read(service->store, query_device_rate, &parameters, on_rate, request);
    } else if (device) {
        http_reply_error(request, 404, "there is no device %.40s; see 'ci-farm devices'", device);
    } else if (parameters.project) {
        store_read(service->store, query_last_verdict, &parameters, on_verdict, request);
    } else {
        http_reply_error(request, 400, "a badge needs a subject; add ?project=NAME or ?device=ID");
    }
}
