/*
 * A fake OpenCL driver that lists the fake libcuda's cards. Like NVIDIA's, it obeys
 * CUDA_VISIBLE_DEVICES. It adds the fault "no-opencl-uuid".
 */
#include "tests/fakes/cuda_listing.c" /* NOLINT(bugprone-suspicious-include) */

#define PLATFORM_NAME "NVIDIA CUDA"
#include "tests/fakes/opencl_driver.h"

static cl_uint list_cards(int cards[DEVICE_LIMIT])
{
    apply_mask();
    cl_uint count = 0;
    for (; visible[count]; count++)
        cards[count] = (unsigned char)visible[count];
    return count;
}

static cl_int describe_card(int card, cl_device_info property, const struct question *question)
{
    const cl_uint address[] = {0, 0xb0 + (cl_uint)(card - '0'), 0, 0};
    unsigned char uuid[UUID_BYTES];
    cuDeviceGetUuid_v2(uuid, card);
    switch (property) {
    case CL_DEVICE_NAME:
        return answer_text(question, setting("CUDA_FAKE_MODEL", "NVIDIA Fake 80GB"));
    case CL_DRIVER_VERSION:
        return answer_text(question, property_text(0, -1, "driver", "550.54.15").text);
    case CL_DEVICE_VENDOR:
        return answer_text(question, "NVIDIA Corporation");
    case CL_DEVICE_TYPE:
        return answer(question, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    case CL_DEVICE_PCI_BUS_INFO_KHR:
        return answer(question, address, sizeof(address));
    case CL_DEVICE_UUID_KHR:
        return is_faulty(card, "no-opencl-uuid") ? CL_INVALID_VALUE
                                                 : answer(question, uuid, sizeof(uuid));
    default:
        return CL_INVALID_VALUE;
    }
}
