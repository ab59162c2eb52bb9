#include "agent/devices/backends/opencl/driver.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/backend.h"
#include "agent/devices/backends/opencl/icd.h"
#include "agent/os/dynamic_library.h"
#include "common/util/text.h"

#ifdef __APPLE__
#define LOADER "libOpenCL.1.dylib"
#else
#define LOADER "libOpenCL.so.1"
#endif
#define DEVICE_BOARD_NAME_AMD 0x4038

#define SYMBOL(name) #name, offsetof(cl_icd_dispatch, name)
static const struct library_symbol LISTING_SYMBOLS[] = {
    {SYMBOL(clGetPlatformIDs)},
    {SYMBOL(clGetPlatformInfo)},
    {SYMBOL(clGetDeviceIDs)},
    {SYMBOL(clGetDeviceInfo)},
    {0},
};

/* All of OpenCL 1.2, which is as far as Apple goes. */
static const struct library_symbol COMPUTE_SYMBOLS[] = {
    {SYMBOL(clCreateContext)},
    {SYMBOL(clCreateCommandQueue)},
    {SYMBOL(clCreateProgramWithSource)},
    {SYMBOL(clBuildProgram)},
    {SYMBOL(clGetProgramBuildInfo)},
    {SYMBOL(clCreateKernel)},
    {SYMBOL(clCreateBuffer)},
    {SYMBOL(clSetKernelArg)},
    {SYMBOL(clEnqueueNDRangeKernel)},
    {SYMBOL(clEnqueueReadBuffer)},
    {SYMBOL(clReleaseMemObject)},
    {SYMBOL(clReleaseKernel)},
    {SYMBOL(clGetKernelWorkGroupInfo)},
    {SYMBOL(clEnqueueWriteBuffer)},
    {SYMBOL(clFinish)},
    {0},
};

/* Apple's framework if there is one, unless the environment is meant for an installed driver. */
static void *open_library(struct error *error)
{
    char *driver = icd_chosen_driver();
    void *framework = driver ? NULL : dynamic_library_open(OPENCL_APPLE_FRAMEWORK, error);
    free(driver);
    return framework ? framework : dynamic_library_open(LOADER, error);
}

bool opencl_open(cl_icd_dispatch *cl, bool compute, struct error *error)
{
    memset(cl, 0, sizeof(*cl));
    void *loader = open_library(error);
    if (!loader)
        return error_remedy(error, "install an OpenCL loader, such as ocl-icd-libopencl1");
    return dynamic_library_bind(loader, LISTING_SYMBOLS, cl, error) &&
           (!compute || dynamic_library_bind(loader, COMPUTE_SYMBOLS, cl, error));
}

static bool mentions(const char *text, const char *const *words)
{
    for (; *words; words++) {
        if (strcasestr(text, *words))
            return true;
    }
    return false;
}

const char *opencl_device_type(cl_device_type type, const char *platform_name, const char *name)
{
    static const char *const simulators[] = {"oclgrind", "simulat", "emulat", "paravirtual", NULL};
    static const char *const software[] = {
        "llvmpipe", "lavapipe", "softpipe", "swiftshader", "basic render driver", NULL,
    };
    bool claims_all = (type & CL_DEVICE_TYPE_CPU) && (type & CL_DEVICE_TYPE_GPU);
    if (claims_all || mentions(name, simulators) || mentions(platform_name, simulators))
        return "emulated";
    if ((type & CL_DEVICE_TYPE_CPU) || mentions(name, software))
        return "cpu";
    return type & CL_DEVICE_TYPE_GPU ? "gpu" : "accelerator";
}

/* From the name, since PoCL gives Intel's vendor id for any x86 processor. */
static char *vendor_word(const char *vendor)
{
    static const char *const known[][2] = {
        {"nvidia", "nvidia"}, {"advanced micro", "amd"}, {"amd", "amd"},
        {"intel", "intel"},   {"apple", "apple"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (strcasestr(vendor, known[i][0]))
            return mem_strdup(known[i][1]);
    }
    return text_lower(mem_strndup(vendor, strcspn(vendor, " /,(")));
}

static void set_if_known(json_t *attrs, const char *name, const char *text)
{
    json_set_text(attrs, name, *text ? text : NULL);
}

static void add_names(const cl_icd_dispatch *cl, const struct opencl_device *device, json_t *attrs)
{
    char text[OPENCL_NAME_SIZE];
    opencl_device_text(cl, device->id, CL_DEVICE_VENDOR, text);
    char *vendor = vendor_word(text);
    set_if_known(attrs, "vendor", vendor);
    set_if_known(attrs, "model", device->name);
    /* ROCm names a device by its target, such as "gfx942:xnack-", and has the product elsewhere. */
    if (text_equal(vendor, "amd") && text_starts_with(device->name, "gfx")) {
        json_object_set_new(attrs, "arch", json_stringn(device->name, strcspn(device->name, ":")));
        opencl_device_text(cl, device->id, DEVICE_BOARD_NAME_AMD, text);
        set_if_known(attrs, "model", text);
    }
    if (*device->uuid)
        json_object_set_new(
            attrs, "uuid",
            json_sprintf("%s%s", text_equal(vendor, "nvidia") ? "GPU-" : "", device->uuid));
    free(vendor);

    opencl_device_text(cl, device->id, CL_DRIVER_VERSION, text);
    set_if_known(attrs, "driver", text);
    set_if_known(attrs, "pci", device->pci);
    set_if_known(attrs, "opencl_platform", device->platform_name);
}

static json_t *describe(const cl_icd_dispatch *cl, const struct opencl_device *device)
{
    cl_device_type type = 0;
    cl_ulong memory = 0;
    cl_device_fp_config fp64 = 0;
    cl_bool little = 0;
    size_t work_group = 0;
    json_t *attrs = json_object();
    cl->clGetDeviceInfo(device->id, CL_DEVICE_TYPE, sizeof(type), &type, NULL);
    json_set_text(attrs, "type", opencl_device_type(type, device->platform_name, device->name));
    add_names(cl, device, attrs);

    cl->clGetDeviceInfo(device->id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(memory), &memory, NULL);
    if (memory)
        json_set_int(attrs, "memory", (int64_t)memory);
    cl->clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(work_group), &work_group,
                        NULL);
    if (work_group)
        json_set_int(attrs, "opencl_work_group", (int64_t)work_group);
    /* Before 1.2, a device without doubles does not know the question. */
    cl_int result =
        cl->clGetDeviceInfo(device->id, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof(fp64), &fp64, NULL);
    if (result == CL_SUCCESS || result == CL_INVALID_VALUE)
        json_set_bool(attrs, "fp64", fp64 != 0);
    if (!cl->clGetDeviceInfo(device->id, CL_DEVICE_ENDIAN_LITTLE, sizeof(little), &little, NULL))
        json_set_text(attrs, "endian", little ? "little" : "big");
    return json_pack("{s:o,s:o}", "identity", json_text(device->identity), "attrs", attrs);
}

static bool check_driver(const char *name, struct error *error)
{
    void *library = dynamic_library_open(name, error);
    if (!library)
        return false;
    return dlsym(library, "clGetExtensionFunctionAddress") ||
           dlsym(library, "clIcdGetPlatformIDsKHR") ||
           error_set(error, ERROR_INVALID, "it is not an OpenCL driver");
}

/* The loader drops a driver that it cannot load without a word, so load it again to hear why. */
static bool explain_absence(struct error *error)
{
    char *driver = icd_chosen_driver();
    bool loads = !driver || check_driver(driver, error);
    free(driver);
    return loads || error_remedy(error, "reinstall the driver, or remove its .icd file");
}

static bool list_devices(json_t *views, struct error *error)
{
    cl_icd_dispatch cl;
    if (!opencl_open(&cl, false, error))
        return false;
    struct opencl_devices devices = opencl_list_devices(&cl);
    for (size_t i = 0; i < devices.count; i++)
        json_array_append_new(views, describe(&cl, &devices.all[i]));
    free(devices.all);
    if (!devices.platform_count)
        return explain_absence(error);
    return devices.failure == CL_SUCCESS ||
           error_set(error, ERROR_SYSTEM,
                     "clGetDeviceIDs gave error %d; run clinfo, and check this user's access to "
                     "the device",
                     devices.failure);
}

static bool list_apple_devices(json_t *views, struct error *error)
{
    if (!dynamic_library_open(OPENCL_APPLE_FRAMEWORK, error))
        return error->code == ERROR_NOT_FOUND;
    unsetenv("OCL_ICD_VENDORS"); /* the agent's own must not lead us to the loader */
    return list_devices(views, error);
}

const struct backend OPENCL_BACKEND = {"opencl", NULL, list_devices};
const struct backend APPLE_OPENCL_BACKEND = {"apple-opencl", OPENCL_APPLE_FRAMEWORK,
                                             list_apple_devices};
