#include "agent/devices/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/backend.h"
#include "agent/devices/backends/opencl/icd.h"
#include "agent/devices/host.h"
#include "agent/devices/merge.h"
#include "agent/devices/vendors.h"
#include "common/os/clock.h"
#include "common/os/process.h"
#include "common/util/text.h"
#include "common/util/units.h"

/* The second round has what the first leaves of the whole, which is promised within 20 s. */
#define LISTING_DEADLINE (13 * SECOND)
#define WHOLE_DEADLINE (18 * SECOND)

enum confinement {
    CONFINEMENT_CHECKED, /* the driver itself applies the mask, so it can be asked under one */
    CONFINEMENT_TRUSTED, /* there is no driver to ask, or no job to confine */
    CONFINEMENT_NONE,
};

struct source {
    const struct backend *backend;
    const char *api;
    enum confinement confinement;
};

/* Where views disagree, the earlier wins. Then comes each installed OpenCL driver. */
static const struct source SOURCES[] = {
    {&CUDA_BACKEND, "cuda", CONFINEMENT_CHECKED},
    {&NVML_BACKEND, "nvml", CONFINEMENT_TRUSTED},
    {&KFD_BACKEND, "hip", CONFINEMENT_TRUSTED},
    {&METAL_BACKEND, "metal", CONFINEMENT_NONE},
    {&APPLE_OPENCL_BACKEND, "opencl", CONFINEMENT_NONE},
};
static const struct source INSTALLED_OPENCL = {&OPENCL_BACKEND, "opencl", CONFINEMENT_CHECKED};

struct survey {
    struct inventory_request request;
    struct vec probes; /* in the order of SOURCES */
    size_t running;
    bool checking; /* the second round, of confinement, has begun */
    int64_t start;
    json_t *inventory;
};

struct probe {
    struct survey *survey;
    const struct source *source;
    char *driver; /* its library */
    json_t *views;
    struct strings problems;
    bool leaks; /* a job meant for one of its devices may see another number of them */
};

static void advance(struct survey *survey);

static void run_probe(struct probe *probe, json_t *env, int64_t deadline, process_done *done)
{
    const struct inventory_request *request = &probe->survey->request;
    struct strings variables = {0};
    environment_to_strings(env, &variables);
    struct strings argv = {0};
    helper_programs_start_argv(request->helpers, request->helpers->probe, &argv);
    strings_add(&argv, probe->source->backend->name);
    probe->survey->running++;
    process_run(request->loop, argv.items, variables.items, deadline, done, probe);
    strings_free(&argv);
    strings_free(&variables);
}

static json_t *answer_of(const struct process_result *result)
{
    return json_loadb(buffer_text(&result->output), result->output.length, 0, NULL);
}

/* ---- First round: what each driver has ---- */

static char *describe_failure(const struct process_result *result, const char *when)
{
    const char *said = buffer_text(&result->errors);
    const char *remedy = text_starts_with(result->ending, "hung")
                             ? "a device or its kernel module may be stuck, so check the kernel's "
                               "log, and reset the device or reboot"
                             : "reinstall it, or check the kernel's log";
    return mem_printf("the driver %s %s%s%.*s; %s", result->ending, when, *said ? ": " : "",
                      (int)strcspn(said, "\n"), said, remedy);
}

static void on_probed(const struct process_result *result, void *context)
{
    struct probe *probe = context;
    json_t *answer = answer_of(result);
    probe->views = json_incref(json_object_get(answer, "views"));
    if (!answer)
        strings_take(&probe->problems, describe_failure(result, "while it listed its devices"));
    else if (json_get_text(answer, "problem"))
        strings_add(&probe->problems, json_get_text(answer, "problem"));
    json_decref(answer);
    probe->survey->running--;
    advance(probe->survey);
}

static void start_probe(struct survey *survey, const struct source *source, const char *driver)
{
    struct probe *probe = mem_alloc(sizeof(*probe));
    *probe = (struct probe){survey, source, mem_strdup(driver)};
    vec_push(&survey->probes, probe);

    struct error error;
    json_t *env = environment_for_probe(survey->request.helpers,
                                        source == &INSTALLED_OPENCL ? driver : NULL, &error);
    if (env)
        run_probe(probe, env, LISTING_DEADLINE, on_probed);
    else
        strings_add(&probe->problems, error.message);
    json_decref(env);
}

static json_t *gather_views(const struct survey *survey)
{
    json_t *views = json_array();
    for (size_t i = 0; i < survey->probes.count; i++) {
        const struct probe *probe = survey->probes.items[i];
        for (size_t j = 0; j < json_array_size(probe->views); j++) {
            json_t *view = json_array_get(probe->views, j);
            json_set_text(view, "api", probe->source->api);
            json_set_text(view, "driver", probe->driver);
            json_array_append(views, view);
        }
    }
    struct probe *cuda = survey->probes.items[0];
    json_t *env = environment_of_agent();
    nvidia_settle_views(views, json_get_text(env, "CUDA_VISIBLE_DEVICES"), !cuda->problems.count,
                        &cuda->problems);
    amd_settle_views(views, env);
    apple_settle_views(views, APPLE_OPENCL_BACKEND.library);
    json_decref(env);
    return views;
}

static json_t *gather_devices(const struct survey *survey)
{
    json_t *views = gather_views(survey);
    json_t *devices = merge_views(views);
    json_decref(views);
    json_array_append_new(devices, host_device(survey->request.host_slots));

    json_t *shared = host_platform();
    json_object_update(shared, (json_t *)survey->request.labels);
    for (size_t i = 0; i < json_array_size(devices); i++)
        json_object_update_missing(json_object_get(json_array_get(devices, i), "attrs"), shared);
    json_decref(shared);
    return devices;
}

/* ---- Second round: a loader ignores a layer that it cannot load, so see for ourselves ---- */

static void add_leak(struct probe *probe, const char *remedy)
{
    probe->leaks = true;
    strings_take(&probe->problems,
                 mem_printf(INVENTORY_LEAK ", so this "
                                           "host runs one device job at a time; %s",
                            remedy));
}

static const char *remedy_for_leak(const struct probe *probe)
{
    if (probe->source != &INSTALLED_OPENCL)
        return "upgrade the driver";
    /* OPENCL_LAYERS is a list with colons between, and has no way to quote one. */
    return strchr(probe->survey->request.helpers->layer, ':')
               ? "move the agent to a path without a colon"
               : "install a loader with layers (ocl-icd 2.3)";
}

static void on_checked(const struct process_result *result, void *context)
{
    struct probe *probe = context;
    json_t *answer = answer_of(result);
    if (!answer) {
        char *failure = describe_failure(result, "under a job's masks");
        add_leak(probe, failure);
        free(failure);
    } else if (json_array_size(json_object_get(answer, "views")) != 1) {
        add_leak(probe, remedy_for_leak(probe));
    }
    json_decref(answer);
    probe->survey->running--;
    advance(probe->survey);
}

/* In whole seconds, so that a problem reads the same from one inventory to the next. */
static int64_t time_left(const struct survey *survey)
{
    int64_t left = WHOLE_DEADLINE - (clock_monotonic() - survey->start);
    int64_t least = WHOLE_DEADLINE - LISTING_DEADLINE;
    return left >= LISTING_DEADLINE ? LISTING_DEADLINE
           : left <= least          ? least
                                    : left - left % SECOND;
}

static void start_check(struct probe *probe)
{
    /* The last, since a mask or a layer that went by position would get the first one right. */
    const json_t *devices = json_object_get(probe->survey->inventory, "devices");
    const json_t *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *views = json_object_get(json_array_get(devices, i), "views");
        if (text_equal(json_get_text(json_object_get(views, probe->source->api), "driver"),
                       probe->driver)) {
            last = json_array_get(devices, i);
            count++;
        }
    }
    if (!last || (count < 2 && json_array_size(probe->views) < 2) ||
        probe->source->confinement == CONFINEMENT_TRUSTED)
        return;
    if (probe->source->confinement == CONFINEMENT_NONE) {
        add_leak(probe, "macOS has no mask, so have each job choose by CI_FARM_DEVICE_MODEL");
        return;
    }
    struct error error;
    json_t *env = environment_for_device(probe->survey->request.helpers, last, &error);
    if (env)
        run_probe(probe, env, time_left(probe->survey), on_checked);
    else
        add_leak(probe, error.message);
    json_decref(env);
}

static void add_problem(json_t *problems, const struct probe *probe, const char *text)
{
    /* The dynamic loader's messages name the library already. */
    char *message = text_starts_with(text, probe->driver)
                        ? mem_strdup(text)
                        : mem_printf("%s: %s", probe->driver, text);
    json_array_append_new(
        problems, json_pack("{s:s,s:o}", "api", probe->source->api, "message", json_text(message)));
    free(message);
}

static void conclude(struct survey *survey)
{
    json_t *problems = json_array();
    bool serial = false;
    for (size_t i = 0; i < survey->probes.count; i++) {
        struct probe *probe = survey->probes.items[i];
        for (size_t j = 0; j < probe->problems.count; j++)
            add_problem(problems, probe, probe->problems.items[j]);
        serial |= probe->leaks;
        json_decref(probe->views);
        strings_free(&probe->problems);
        free(probe->driver);
        free(probe);
    }
    json_object_set_new(survey->inventory, "problems", problems);
    json_set_bool(survey->inventory, "serial", serial);
    survey->request.done(survey->inventory, survey->request.context);
    vec_free(&survey->probes);
    free(survey);
}

static void advance(struct survey *survey)
{
    if (!survey->running && !survey->checking) {
        survey->checking = true;
        survey->inventory = json_pack("{s:o}", "devices", gather_devices(survey));
        for (size_t i = 0; i < survey->probes.count; i++)
            start_check(survey->probes.items[i]);
    }
    if (!survey->running)
        conclude(survey);
}

void inventory_take(const struct inventory_request *request)
{
    struct survey *survey = mem_alloc(sizeof(*survey));
    survey->request = *request;
    survey->start = clock_monotonic();
    struct strings drivers = {0};
    icd_list_drivers(&drivers);
    /* These always start, so advance() is sure to follow. */
    for (size_t i = 0; i < ARRAY_SIZE(SOURCES); i++)
        start_probe(survey, &SOURCES[i], SOURCES[i].backend->library);
    for (size_t i = 0; i < drivers.count; i++)
        start_probe(survey, &INSTALLED_OPENCL, drivers.items[i]);
    strings_free(&drivers);
}

const json_t *inventory_find(const json_t *inventory, const char *key)
{
    const json_t *devices = json_object_get(inventory, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        if (text_equal(json_get_text(json_array_get(devices, i), "key"), key))
            return json_array_get(devices, i);
    }
    return NULL;
}
