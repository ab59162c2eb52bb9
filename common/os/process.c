#include "common/os/process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/os/loop.h"
#include "common/os/signals.h"
#include "common/util/units.h"

#define OUTPUT_LIMIT ((size_t)(256 * MIB))
#define ERRORS_LIMIT ((size_t)4096)

struct process {
    uv_process_t handle;
    uv_pipe_t output;
    uv_pipe_t errors;
    int open_handles;
    struct timer *timer;
    int64_t timeout;
    bool running;
    bool output_ended;
    struct process_result result;
    process_done *done; /* NULL once called */
    void *context;
    char chunk[16384];
};

static void on_closed(uv_handle_t *handle)
{
    struct process *process = handle->data;
    if (--process->open_handles)
        return;
    buffer_free(&process->result.output);
    buffer_free(&process->result.errors);
    free(process);
}

static void deliver_result(struct process *process)
{
    process_done *done = process->done;
    if (!done)
        return;
    process->done = NULL;
    timer_close(&process->timer);
    uv_close((uv_handle_t *)&process->output, on_closed);
    uv_close((uv_handle_t *)&process->errors, on_closed);
    done(&process->result, process->context);
}

static void on_exited(uv_process_t *handle, int64_t status, int signal_number)
{
    struct process *process = handle->data;
    struct process_result *result = &process->result;
    process->running = false;
    result->ok = status == 0 && signal_number == 0;
    result->exit_status = signal_number ? -1 : (int)status;
    if (signal_number)
        snprintf(result->ending, sizeof(result->ending), "died of %s",
                 signal_name(signal_number).text);
    else
        snprintf(result->ending, sizeof(result->ending), "exited with status %d", (int)status);
    uv_close((uv_handle_t *)handle, on_closed);
    if (process->output_ended)
        deliver_result(process);
}

static void on_timeout(void *context)
{
    struct process *process = context;
    if (process->running) {
        snprintf(process->result.ending, sizeof(process->result.ending), "hung for %s",
                 units_duration(process->timeout).text);
        process->result.hung_group = process->handle.pid;
        kill(-process->handle.pid, SIGKILL);
        uv_unref((uv_handle_t *)&process->handle);
    }
    deliver_result(process);
}

static void ignore_result(const struct process_result *result, void *context)
{
    (void)result, (void)context;
}

void process_cancel(struct process *process)
{
    if (!process)
        return;
    process->done = ignore_result;
    on_timeout(process);
}

static void provide_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct process *process = handle->data;
    *buffer = uv_buf_init(process->chunk, sizeof(process->chunk));
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct process *process = stream->data;
    bool is_output = stream == (uv_stream_t *)&process->output;
    struct buffer *into = is_output ? &process->result.output : &process->result.errors;
    if (count > 0 && into->length < (is_output ? OUTPUT_LIMIT : ERRORS_LIMIT))
        buffer_append(into, buffer->base, (size_t)count);
    if (count >= 0)
        return;
    uv_read_stop(stream);
    process->output_ended |= is_output;
    if (process->output_ended && !process->running)
        deliver_result(process);
}

struct process *process_run(uv_loop_t *loop, char *const *argv, char *const *env, int64_t timeout,
                            process_done *done, void *context)
{
    struct process *process = mem_alloc(sizeof(*process));
    uv_pipe_init(loop, &process->output, 0);
    uv_pipe_init(loop, &process->errors, 0);
    process->handle.data = process->output.data = process->errors.data = process;
    process->open_handles = 3;
    process->timer = timer_open(loop, on_timeout, process);
    process->timeout = timeout;
    process->result.exit_status = -1;
    process->done = done;
    process->context = context;

    uv_stdio_container_t stdio[] = {
        {UV_IGNORE},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {(uv_stream_t *)&process->output}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {(uv_stream_t *)&process->errors}},
    };
    uv_process_options_t options = {
        .exit_cb = on_exited,
        .file = argv[0],
        .args = (char **)argv,
        .env = (char **)env,
        .flags = UV_PROCESS_DETACHED, /* starts a new process group */
        .stdio_count = ARRAY_SIZE(stdio),
        .stdio = stdio,
    };
    int failure = uv_spawn(loop, &process->handle, &options);
    process->running = !failure;
    timer_start(process->timer, failure ? 0 : timeout);
    if (failure) {
        snprintf(process->result.ending, sizeof(process->result.ending), "could not start (%s)",
                 uv_strerror(failure));
        uv_close((uv_handle_t *)&process->handle, on_closed);
        return process;
    }
    uv_read_start((uv_stream_t *)&process->output, provide_buffer, on_read);
    uv_read_start((uv_stream_t *)&process->errors, provide_buffer, on_read);
    return process;
}
