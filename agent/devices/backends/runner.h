/*
 * One API's way to the one device that this process was given. The tests are written against this.
 *
 * Every call returns once the device has done the work. One that fails for lack of device memory
 * sets ERROR_CONFLICT, since someone else holds it; a device that is gone is ERROR_NOT_FOUND; and
 * a driver that has no way to compile and run a kernel is ERROR_REFUSED.
 */
#pragma once

#include "agent/selftest/workloads.h"
#include "common/util/buffer.h"
#include "common/util/embedded.h"
#include "common/util/units.h"

/* The most memory that a test takes: beyond any cache, and a second's work for the host. */
#define BULK_LIMIT (256 * MIB)

#define DEVICE_GONE "the driver no longer shows the device %s"

extern const struct embedded_file KERNEL_SOURCES[];

/* An open device. It lasts until exit, and so do its kernels. */
struct session {
    const struct runner *runner;
    void *state; /* the runner's own; starts zeroed */

    bool lacks[FEATURE_COUNT];
    bool swaps_bytes; /* it declares the byte order that the host does not have */
    size_t bulk_size; /* the bytes that a test may take, up to BULK_LIMIT */
};

union device_memory {
    unsigned long long address;
    void *object;
};

struct kernel {
    void *handle;
    size_t group_limit;
};

struct launch {
    struct kernel kernel;
    union device_memory in, out;
    uint32_t count;
    uint32_t groups;
    uint32_t group_size;
};

struct runner {
    const char *api;   /* in the names of tests */
    const char *title; /* in sentences */
    size_t state_size;

    /* Whether the environment gives this process a device of this API. */
    bool (*applies)(void);
    bool (*open)(struct session *session, struct error *error);
    /* program is a file of KERNEL_SOURCES, without its suffix. */
    bool (*compile)(struct session *session, const char *program, struct buffer *build_log,
                    struct error *error);
    bool (*find_kernel)(const struct session *session, const char *name, struct kernel *kernel,
                        struct error *error);

    bool (*allocate)(const struct session *session, size_t size, union device_memory *memory,
                     struct error *error);
    /* Does nothing to memory that is still zeroed. */
    void (*release)(const struct session *session, union device_memory memory);
    bool (*write)(const struct session *session, union device_memory to, const void *from,
                  size_t size, struct error *error);
    bool (*read)(const struct session *session, void *to, union device_memory from, size_t size,
                 struct error *error);
    bool (*launch)(const struct session *session, const struct launch *launch, struct error *error);
};

extern const struct runner CUDA_RUNNER;
extern const struct runner OPENCL_RUNNER;
