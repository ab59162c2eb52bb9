/*
 * ci-probe BACKEND: loads one driver, prints {"views": [...], "problem": "..."} and exits.
 * ci-probe sense NAME IDENTITY: prints readings of one device; see sensor.h.
 *
 * It is a program of its own so that a driver that crashes or hangs takes nothing else with it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/devices/backends/backend.h"
#include "agent/devices/backends/sensor.h"
#include "agent/os/parent_watch.h"
#include "common/os/file.h"
#include "common/util/text.h"

static const struct backend *const BACKENDS[] = {
    &CUDA_BACKEND,  &NVML_BACKEND,   &KFD_BACKEND,
    &METAL_BACKEND, &OPENCL_BACKEND, &APPLE_OPENCL_BACKEND,
};
static const struct sensor *const SENSORS[] = {&NVML_SENSOR, &AMDGPU_SENSOR};

/* Drivers print; keep standard output for the answers alone. */
static int reserve_output(void)
{
    int answers = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    return answers;
}

/* Releases the answer. */
static bool print_line(int fd, json_t *answer)
{
    char *text = json_to_text(answer);
    char *line = mem_printf("%s\n", text);
    bool ok = file_write_all(fd, line, strlen(line));
    free(line);
    free(text);
    json_decref(answer);
    return ok;
}

static bool probe(const struct backend *backend)
{
    int answers = reserve_output();
    struct error error;
    json_t *result = json_pack("{s:[]}", "views");
    if (!backend->list(json_object_get(result, "views"), &error))
        json_set_text(result, "problem", error.message);
    return print_line(answers, result);
}

static bool sense(const struct sensor *sensor, const char *identity)
{
    int answers = reserve_output();
    void *opened = sensor->open(identity);
    for (int character; (character = getchar()) != EOF;) {
        if (character != '\n')
            continue;
        if (!opened)
            opened = sensor->open(identity); /* its driver may have been mended since */
        json_t *reading = json_object();
        if (opened)
            sensor->read(opened, reading);
        if (!print_line(answers, reading))
            return false;
    }
    return true;
}

/* Both leave without exit handlers, in which drivers also hang. */
int main(int argc, char **argv)
{
    parent_watch_start();
    for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(BACKENDS); i++) {
        if (text_equal(argv[1], BACKENDS[i]->name))
            _exit(probe(BACKENDS[i]) ? EXIT_PASSED : EXIT_NO_ANSWER);
    }
    for (size_t i = 0; argc == 4 && text_equal(argv[1], "sense") && i < ARRAY_SIZE(SENSORS); i++) {
        if (text_equal(argv[2], SENSORS[i]->name))
            _exit(sense(SENSORS[i], argv[3]) ? EXIT_PASSED : EXIT_NO_ANSWER);
    }
    fputs("ci-probe: this helper is run by ci-agent; use 'ci-agent inventory'\n", stderr);
    return EXIT_BAD_INPUT;
}
