#include "agent/health/sensor_process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/loop.h"
#include "common/util/buffer.h"
#include "common/util/json.h"
#include "common/util/units.h"

#define ANSWER_DEADLINE (15 * SECOND)
#define RETRY_FIRST (5 * SECOND)
#define LINE_LIMIT (64 * KIB)

struct sensor {
    const struct ward_settings *settings;
    json_t *which; /* NULL if the device has none */
    sensor_answer *answer;
    void *context;
    bool owes_answer;
    struct timer *blank; /* answers with nothing */

    uv_process_t *process; /* NULL once it has ended, or been given up */
    int socket;
    struct watch *watch;
    bool reading; /* the process has been asked */
    struct timer *deadline;
    struct buffer line;

    char *problem;
    int64_t pause; /* before the last retry */
    int64_t retry_at;
    int hung_process; /* until it has gone; another would only be stuck beside it */
};

/* ---- The process ---- */

static void on_exited(uv_process_t *process, int64_t status, int signal_number)
{
    (void)status, (void)signal_number;
    struct sensor *sensor = process->data;
    if (sensor)
        sensor->process = NULL;
    loop_close_handle(process);
}

/* It is reaped if it ever goes, and nothing waits for that. */
static void give_up(struct sensor *sensor)
{
    sensor->reading = false;
    timer_stop(sensor->deadline);
    buffer_truncate(&sensor->line, 0);
    watch_close(&sensor->watch);
    file_close(&sensor->socket);
    if (!sensor->process)
        return;
    uv_process_kill(sensor->process, SIGKILL);
    uv_unref((uv_handle_t *)sensor->process);
    sensor->process->data = NULL;
    sensor->process = NULL;
}

static void deliver(struct sensor *sensor, const json_t *reading)
{
    if (!sensor->owes_answer)
        return;
    sensor->owes_answer = false;
    timer_stop(sensor->blank);
    sensor->answer(reading, sensor->context);
}

/* Takes the problem over. One that soon follows another doubles the pause. */
static void fail(struct sensor *sensor, char *problem)
{
    int64_t now = clock_monotonic();
    int64_t longest = sensor->settings->policy.check_every;
    int64_t pause =
        sensor->pause && now < sensor->retry_at + longest ? 2 * sensor->pause : RETRY_FIRST;
    sensor->pause = pause < longest ? pause : longest;
    sensor->retry_at = now + sensor->pause;
    free(sensor->problem);
    sensor->problem = problem;
    give_up(sensor);
    deliver(sensor, NULL);
}

static int64_t time_allowed(const struct sensor *sensor)
{
    int64_t of_canary = sensor->settings->canary_timeout;
    return of_canary < ANSWER_DEADLINE ? of_canary : ANSWER_DEADLINE;
}

static void on_deadline(void *context)
{
    struct sensor *sensor = context;
    sensor->hung_process = sensor->process ? sensor->process->pid : 0;
    fail(sensor, sensor->process
                     ? mem_printf("hung for %s", units_duration(time_allowed(sensor)).text)
                     : mem_strdup("did not start"));
}

static void on_readable(int fd, int events, void *context)
{
    (void)events;
    struct sensor *sensor = context;
    char bytes[4096];
    ssize_t count = read(fd, bytes, sizeof(bytes));
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0 || sensor->line.length > LINE_LIMIT) {
        fail(sensor, mem_strdup("ended without an answer"));
        return;
    }
    buffer_append(&sensor->line, bytes, (size_t)count);
    if (bytes[count - 1] != '\n')
        return;

    json_t *reading = json_loadb(sensor->line.data, sensor->line.length, 0, NULL);
    buffer_truncate(&sensor->line, 0);
    timer_stop(sensor->deadline);
    watch_for(sensor->watch, 0);
    sensor->reading = false;
    mem_replace(&sensor->problem, NULL);
    deliver(sensor, reading);
    json_decref(reading);
}

static void spawn(struct sensor *sensor)
{
    uv_loop_t *loop = sensor->settings->loop;
    char *argv[] = {sensor->settings->helpers->probe, "sense",
                    (char *)json_get_text(sensor->which, "name"),
                    (char *)json_get_text(sensor->which, "identity"), NULL};
    int ends[2];
    if (uv_socketpair(SOCK_STREAM, 0, ends, 0, 0) != 0)
        return;
    uv_stdio_container_t stdio[] = {
        {UV_INHERIT_FD, {.fd = ends[1]}},
        {UV_INHERIT_FD, {.fd = ends[1]}},
        {UV_IGNORE},
    };
    uv_process_options_t options = {
        .exit_cb = on_exited,
        .file = argv[0],
        .args = argv,
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = ARRAY_SIZE(stdio),
        .stdio = stdio,
    };
    uv_process_t *process = mem_alloc(sizeof(*process));
    process->data = sensor;
    if (uv_spawn(loop, process, &options) == 0)
        sensor->process = process;
    else
        loop_close_handle(process);
    close(ends[1]);
    sensor->socket = ends[0];
    sensor->watch = watch_open(loop, sensor->socket, on_readable, sensor);
}

static void start_reading(struct sensor *sensor)
{
    if (!sensor->process) {
        give_up(sensor);
        spawn(sensor);
    }
    sensor->reading = true;
    timer_start(sensor->deadline, sensor->process ? time_allowed(sensor) : 0);
    if (!sensor->process)
        return;
    file_write_all(sensor->socket, "\n", 1); /* a failure shows as the end of its output */
    watch_for(sensor->watch, UV_READABLE);
}

/* ---- Questions ---- */

static bool may_start_reading(struct sensor *sensor)
{
    if (sensor->hung_process && kill(sensor->hung_process, 0) != 0)
        sensor->hung_process = 0;
    return sensor->which && !sensor->reading && !sensor->hung_process &&
           clock_monotonic() >= sensor->retry_at;
}

void sensor_ask(struct sensor *sensor, bool patient)
{
    if (may_start_reading(sensor))
        start_reading(sensor);
    sensor->owes_answer = true;
    if (!sensor->reading || (sensor->problem && !patient))
        timer_start(sensor->blank, 0);
}

static void on_blank(void *context)
{
    deliver(context, NULL);
}

bool sensor_owes_answer(const struct sensor *sensor)
{
    return sensor->owes_answer;
}

void sensor_let_go(struct sensor *sensor)
{
    sensor->owes_answer = false;
    timer_stop(sensor->blank);
    give_up(sensor);
}

bool sensor_exists(const struct sensor *sensor)
{
    return sensor->which != NULL;
}

const char *sensor_problem(const struct sensor *sensor)
{
    return sensor->problem;
}

struct sensor *sensor_open(const struct ward_settings *settings, const json_t *device,
                           sensor_answer *answer, void *context)
{
    struct sensor *sensor = mem_alloc(sizeof(*sensor));
    *sensor = (struct sensor){settings, json_incref(json_object_get(device, "sensor")), answer,
                              context, .socket = -1};
    sensor->blank = timer_open(settings->loop, on_blank, sensor);
    sensor->deadline = timer_open(settings->loop, on_deadline, sensor);
    return sensor;
}

void sensor_close(struct sensor *sensor)
{
    give_up(sensor);
    timer_close(&sensor->blank);
    timer_close(&sensor->deadline);
    buffer_free(&sensor->line);
    json_decref(sensor->which);
    free(sensor->problem);
    free(sensor);
}
