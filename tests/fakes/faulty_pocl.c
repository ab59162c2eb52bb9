/*
 * Wraps the real PoCL, and breaks reads from the device while the file that POCL_FAULT_FILE names
 * exists. If the file contains a digit, the process exits with that status, as a driver may.
 * Otherwise the read returns zeros.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

static cl_icd_dispatch real;

static cl_int read_buffer(cl_command_queue queue, cl_mem from, cl_bool blocking, size_t offset,
                          size_t size, void *to, cl_uint count, const cl_event *waits,
                          cl_event *event)
{
    cl_int result =
        real.clEnqueueReadBuffer(queue, from, blocking, offset, size, to, count, waits, event);
    const char *path = getenv("POCL_FAULT_FILE");
    FILE *fault = path ? fopen(path, "re") : NULL;
    if (!fault)
        return result;
    int first = fgetc(fault);
    fclose(fault);
    if (first >= '0' && first <= '9')
        _exit(first - '0');
    memset(to, 0, size);
    return result;
}

static void *ask_pocl(const char *name)
{
    void *pocl = dlopen("libpocl.so.2", RTLD_NOW);
    void *(*find)(const char *) = pocl ? dlsym(pocl, "clGetExtensionFunctionAddress") : NULL;
    return find ? find(name) : NULL;
}

/* Each of PoCL's objects starts with a pointer to its one table, which may be read-only. */
static void patch(cl_platform_id platform)
{
    cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
    char *entry = (char *)&table->clEnqueueReadBuffer;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (real.clEnqueueReadBuffer ||
        mprotect(entry - (uintptr_t)entry % page, page, PROT_READ | PROT_WRITE) != 0)
        return;
    real.clEnqueueReadBuffer = table->clEnqueueReadBuffer;
    table->clEnqueueReadBuffer = read_buffer;
}

static cl_int list_platforms(cl_uint capacity, cl_platform_id *platforms, cl_uint *count)
{
    __typeof__(&list_platforms) list = ask_pocl("clIcdGetPlatformIDsKHR");
    cl_int result = list ? list(capacity, platforms, count) : CL_PLATFORM_NOT_FOUND_KHR;
    if (result == CL_SUCCESS && platforms && capacity)
        patch(platforms[0]);
    return result;
}

void *clGetExtensionFunctionAddress(const char *name)
{
    return strcmp(name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)list_platforms : ask_pocl(name);
}
