#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/uuid.h"
#include "agent/devices/backends/cuda/compute.h"
#include "agent/devices/backends/runner.h"
#include "common/util/text.h"

#define MASK "CUDA_VISIBLE_DEVICES"

struct state {
    struct cuda_compute api;
    CUmodule module;
};

static bool check(CUresult result, const char *call, struct error *error)
{
    bool ok = cuda_check(result, call, error);
    /* The second is a card in exclusive mode that another process has. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_DEVICE_UNAVAILABLE)
        error->code = ERROR_CONFLICT;
    if (result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND ||
        result == CUDA_ERROR_JIT_COMPILATION_DISABLED)
        error->code = ERROR_REFUSED;
    return ok;
}

/* A list is the agent's own mask, left in place for a card that only OpenCL can single out. */
static bool applies(void)
{
    const char *mask = getenv(MASK);
    return mask && *mask && !strchr(mask, ',');
}

/* A mask that is an index, and a driver that gives no UUID, leave nothing to hold against it. */
static bool may_be_named(const struct cuda *cuda, CUdevice device, const char *mask)
{
    CUuuid uuid = {{0}};
    char text[UUID_TEXT_SIZE];
    return !text_starts_with(mask, "GPU-") || !cuda->device_uuid ||
           cuda->device_uuid(&uuid, device) != 0 ||
           !uuid_format((const unsigned char *)uuid.bytes, text) ||
           text_starts_with(text, mask + strlen("GPU-"));
}

/* Never a neighbour in its place, even from a driver that ignores the mask. */
static bool find_device(struct cuda *cuda, CUdevice *device, struct error *error)
{
    const char *mask = getenv(MASK);
    int count = 0;
    if (!cuda_open(cuda, error) || !check(cuda->device_count(&count), "cuDeviceGetCount", error))
        return error->code == ERROR_NOT_FOUND && error_prefix(error, DEVICE_GONE, mask);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        if (!check(cuda->device_get(device, ordinal), "cuDeviceGet", error))
            return false;
        if (may_be_named(cuda, *device, mask))
            return true;
    }
    return error_set(error, ERROR_NOT_FOUND, DEVICE_GONE, mask);
}

static bool open_device(struct session *session, struct error *error)
{
    struct state *state = session->state;
    const struct cuda_compute *api = &state->api;
    struct cuda cuda;
    CUdevice device = 0;
    CUcontext context = NULL;
    size_t available = 0;
    size_t total = 0;
    bool ok = find_device(&cuda, &device, error) && cuda_bind_compute(&cuda, &state->api, error) &&
              check(api->context_retain(&context, device), "cuDevicePrimaryCtxRetain", error) &&
              check(api->context_set(context), "cuCtxSetCurrent", error) &&
              check(api->memory_info(&available, &total), "cuMemGetInfo", error);
    session->bulk_size = available / 4 < BULK_LIMIT ? available / 4 : BULK_LIMIT;
    return ok;
}

static bool compile(struct session *session, const char *program, struct buffer *build_log,
                    struct error *error)
{
    struct state *state = session->state;
    char log[4096] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the API takes the size in a pointer's place */
    void *values[] = {log, (void *)(sizeof(log) - 1)};
    char *file = mem_printf("%s.ptx", program);
    CUresult result =
        state->api.module_load(&state->module, embedded_find(KERNEL_SOURCES, file)->data,
                               ARRAY_SIZE(options), options, values);
    free(file);
    buffer_add(build_log, log);
    return check(result, "cuModuleLoadDataEx", error);
}

static bool find_kernel(const struct session *session, const char *name, struct kernel *kernel,
                        struct error *error)
{
    const struct state *state = session->state;
    CUfunction function = NULL;
    CUresult result = state->api.module_function(&function, state->module, name);
    *kernel = (struct kernel){function, GROUP_LIMIT}; /* every card of sm_50 and later allows it */
    return check(result, "cuModuleGetFunction", error);
}

static bool allocate(const struct session *session, size_t size, union device_memory *memory,
                     struct error *error)
{
    const struct state *state = session->state;
    return check(state->api.allocate(&memory->address, size), "cuMemAlloc", error);
}

static void release(const struct session *session, union device_memory memory)
{
    const struct state *state = session->state;
    if (memory.address)
        state->api.release(memory.address);
}

/* From pageable memory the copy returns once it is staged, which may be before it has arrived. */
static bool write_memory(const struct session *session, union device_memory to, const void *from,
                         size_t size, struct error *error)
{
    const struct state *state = session->state;
    return check(state->api.copy_in(to.address, from, size), "cuMemcpyHtoD", error) &&
           check(state->api.synchronize(), "cuCtxSynchronize", error);
}

static bool read_memory(const struct session *session, void *to, union device_memory from,
                        size_t size, struct error *error)
{
    const struct state *state = session->state;
    return check(state->api.copy_out(to, from.address, size), "cuMemcpyDtoH", error);
}

static bool launch_kernel(const struct session *session, const struct launch *launch,
                          struct error *error)
{
    const struct state *state = session->state;
    CUdeviceptr in = launch->in.address;
    CUdeviceptr out = launch->out.address;
    uint32_t count = launch->count;
    void *arguments[] = {&in, &out, &count};
    return check(state->api.launch(launch->kernel.handle, launch->groups, 1, 1, launch->group_size,
                                   1, 1, 0, NULL, arguments, NULL),
                 "cuLaunchKernel", error) &&
           check(state->api.synchronize(), "cuCtxSynchronize", error);
}

const struct runner CUDA_RUNNER = {
    .api = "cuda",
    .title = "CUDA",
    .state_size = sizeof(struct state),
    .applies = applies,
    .open = open_device,
    .compile = compile,
    .find_kernel = find_kernel,
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .launch = launch_kernel,
};
