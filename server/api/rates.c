/* GET /rates: the pass rate of each device, as JSON or CSV. */
#include <inttypes.h>

#include "common/util/csv.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/live_state.h"
#include "server/api/routes.h"

#define DAYS_LIMIT 10000

static const char *const CSV_ATTRIBUTES[] = {"host",   "type",     "vendor", "model",
                                             "driver", "platform", "endian"};

static void add_csv_row(struct buffer *out, const json_t *entry)
{
    const json_t *device = json_object_get(entry, "device");
    struct counts counts = counts_from_json(json_object_get(entry, "counts"));
    buffer_printf(out, "%" PRId64, json_get_int(device, "id"));
    for (size_t i = 0; i < ARRAY_SIZE(CSV_ATTRIBUTES); i++) {
        buffer_add_char(out, ',');
        csv_add_text(out, json_get_text(json_object_get(device, "attrs"), CSV_ATTRIBUTES[i]));
    }
    buffer_printf(out, ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",",
                  counts.passed, counts.failed, counts.crashed, counts.skipped, counts.flaky);
    if (json_object_get(entry, "pass_rate"))
        buffer_printf(out, "%.15g", json_number_value(json_object_get(entry, "pass_rate")));
    buffer_add(out, "\r\n");
}

static void reply_csv(struct http_request *request, const json_t *rates)
{
    struct buffer out = {0};
    buffer_add(&out, "device");
    for (size_t i = 0; i < ARRAY_SIZE(CSV_ATTRIBUTES); i++)
        buffer_printf(&out, ",%s", CSV_ATTRIBUTES[i]);
    buffer_add(&out, ",passed,failed,crashed,skipped,flaky,pass_rate\r\n");
    for (size_t i = 0; i < json_array_size(rates); i++)
        add_csv_row(&out, json_array_get(rates, i));
    http_add_header(request, "Content-Disposition", "attachment; filename=\"rates.csv\"");
    http_reply_text(request, "text/csv; charset=utf-8", &out);
}

static void on_rates(json_t *result, const struct error *error, void *context)
{
    struct http_request *request = context;
    if (api_read_failed(request, result, error, "rate"))
        return;
    const json_t *rates = json_object_get(result, "rates");
    for (size_t i = 0; i < json_array_size(rates); i++) {
        json_t *entry = json_array_get(rates, i);
        struct counts counts = counts_from_json(json_object_get(entry, "counts"));
        double rate;
        if (counts_pass_rate(&counts, &rate))
            json_object_set_new(entry, "pass_rate", json_real(rate));
        live_state_add_to_device(scheduler_of(request), json_object_get(entry, "device"));
    }
    if (text_equal(http_query(request, "format"), "csv")) {
        reply_csv(request, rates);
        json_decref(result);
    } else {
        http_reply_json(request, 200, result);
    }
}

void rates_list(struct http_request *request)
{
    const struct service *service = service_of(request);
    const char *format = http_query(request, "format");
    int64_t days = 0;
    if (format && !text_equal(format, "csv") && !text_equal(format, "json")) {
        http_reply_error(request, 400, "format cannot be '%.100s'; give json or csv", format);
        return;
    }
    if (!params_int(request, "days", 1, DAYS_LIMIT, &days))
        return;
    struct query_parameters parameters = api_run_filters(request);
    parameters.since = days ? service_now().wall - (days - 1) * DAY : 0;
    store_read_as(service->store, READ_ANALYSIS, query_rates, &parameters, on_rates, request);
}
