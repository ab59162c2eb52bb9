#include "agent/selftest/measurements.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NANOSECONDS 1000000000
#define COPY_LIMIT (64 * MIB)

/* Each operation is timed as often as fits in the budget, within these limits. */
#define SAMPLE_BUDGET (NANOSECONDS / 10)
#define SAMPLE_MINIMUM 3
#define SAMPLE_LIMIT 25

struct bench {
    const struct session *session;
    struct launch launch;
    void *bytes;
    size_t size;
};

typedef bool operation(const struct bench *bench, struct error *error);

static bool copy_to_device(const struct bench *bench, struct error *error)
{
    return bench->session->runner->write(bench->session, bench->launch.in, bench->bytes,
                                         bench->size, error);
}

static bool copy_from_device(const struct bench *bench, struct error *error)
{
    return bench->session->runner->read(bench->session, bench->bytes, bench->launch.in, bench->size,
                                        error);
}

static bool launch_idle_kernel(const struct bench *bench, struct error *error)
{
    return bench->session->runner->launch(bench->session, &bench->launch, error);
}

/* clock_monotonic() counts milliseconds, and a launch takes microseconds. */
static int64_t nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

static int compare_times(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* The first run is not counted, because drivers allocate and compile lazily. */
static bool time_median(const struct bench *bench, operation *run, int64_t *median,
                        struct error *error)
{
    int64_t samples[SAMPLE_LIMIT];
    size_t count = 0;
    if (!run(bench, error))
        return false;
    int64_t end = nanoseconds_now() + SAMPLE_BUDGET;
    while (count < SAMPLE_MINIMUM || (count < SAMPLE_LIMIT && nanoseconds_now() < end)) {
        int64_t start = nanoseconds_now();
        if (!run(bench, error))
            return false;
        samples[count++] = nanoseconds_now() - start;
    }
    qsort(samples, count, sizeof(*samples), compare_times);
    *median = samples[count / 2] > 0 ? samples[count / 2] : 1;
    return true;
}

bool measurements_take(const struct session *session, struct measurements *measurements,
                       struct error *error)
{
    size_t bulk = session_bulk_words(session) * sizeof(uint32_t);
    struct bench bench = {session, .size = bulk < COPY_LIMIT ? bulk : COPY_LIMIT};
    /* Write to every page. Untouched pages all map to one zero page, which stays in the cache. */
    bench.bytes = memset(mem_alloc(bench.size), 1, bench.size);
    int64_t to_device = 0;
    int64_t from_device = 0;
    int64_t launch = 0;

    bool ok = session_prepare_launch(session, "invert", 0, 1, &bench.launch, error) &&
              session->runner->allocate(session, bench.size, &bench.launch.in, error);
    bench.launch.out = bench.launch.in;
    ok = ok && time_median(&bench, copy_to_device, &to_device, error) &&
         time_median(&bench, copy_from_device, &from_device, error) &&
         time_median(&bench, launch_idle_kernel, &launch, error);
    session->runner->release(session, bench.launch.in);
    free(bench.bytes);
    if (!ok)
        return false;

    int64_t size = (int64_t)bench.size;
    *measurements = (struct measurements){size, size * NANOSECONDS / to_device,
                                          size * NANOSECONDS / from_device, launch};
    return true;
}

char *measurements_describe(const struct measurements *measurements)
{
    return mem_printf("%.2f GB/s to the device, %.2f GB/s back, %.1f us a launch",
                      (double)measurements->to_device_bytes_per_second / 1e9,
                      (double)measurements->from_device_bytes_per_second / 1e9,
                      (double)measurements->launch_nanoseconds / 1e3);
}

json_t *measurements_to_json(const struct measurements *measurements)
{
    json_t *json = json_object();
    json_set_int(json, "copy_bytes", measurements->copy_bytes);
    json_set_int(json, "to_device_bytes_per_second", measurements->to_device_bytes_per_second);
    json_set_int(json, "from_device_bytes_per_second", measurements->from_device_bytes_per_second);
    json_set_int(json, "launch_nanoseconds", measurements->launch_nanoseconds);
    return json;
}

struct measurements measurements_from_json(const json_t *json)
{
    return (struct measurements){
        json_get_int(json, "copy_bytes"),
        json_get_int(json, "to_device_bytes_per_second"),
        json_get_int(json, "from_device_bytes_per_second"),
        json_get_int(json, "launch_nanoseconds"),
    };
}
