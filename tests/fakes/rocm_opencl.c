/*
 * A fake of ROCm's OpenCL driver. Like it, it obeys the masks and reports no UUID or PCI domain.
 *
 *   AMD_FAKE_CARDS   a line "UUID LOCATION TARGET BOARD NAME" for each card that ROCr can open
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define PLATFORM_NAME "AMD Accelerated Parallel Processing"
#include "tests/fakes/opencl_driver.h"

#define DEVICE_TOPOLOGY_AMD 0x4037
#define DEVICE_BOARD_NAME_AMD 0x4038

static struct {
    char uuid[32], location[16], target[32], board[64];
} known[DEVICE_LIMIT];

/* Returns the index in cards of the only card that the entry matches, or -1. */
static int find_card(const int *cards, cl_uint count, const char *entry, size_t length)
{
    if (entry[0] != 'G') {
        long index = strtol(entry, NULL, 10);
        return index < (long)count ? (int)index : -1;
    }
    int found = -1;
    for (cl_uint i = 0; i < count; i++) {
        if (strncmp(known[cards[i]].uuid, entry, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = (int)i;
    }
    return found;
}

static cl_uint filter(int *cards, cl_uint count, const char *mask)
{
    if (!mask)
        return count;
    int kept[DEVICE_LIMIT];
    cl_uint kept_count = 0;
    for (size_t length; kept_count < count && (length = strcspn(mask, ","));) {
        int found = find_card(cards, count, mask, length);
        if (found < 0)
            break;
        kept[kept_count++] = cards[found];
        mask += length + (mask[length] == ',');
    }
    memcpy(cards, kept, kept_count * sizeof(*kept));
    return kept_count;
}

static cl_uint list_cards(int cards[DEVICE_LIMIT])
{
    cl_uint count = 0;
    for (const char *line = getenv("AMD_FAKE_CARDS"); line && count < DEVICE_LIMIT; count++) {
        if (sscanf(line, "%31s %15s %31s %63[^\n]", known[count].uuid, known[count].location,
                   known[count].target, known[count].board) != 4)
            break;
        cards[count] = (int)count;
        line = strchr(line + 1, '\n');
    }
    count = filter(cards, count, getenv("ROCR_VISIBLE_DEVICES"));
    return filter(cards, count, getenv("GPU_DEVICE_ORDINAL"));
}

static cl_int describe_card(int card, cl_device_info property, const struct question *question)
{
    unsigned long location = strtoul(known[card].location, NULL, 10);
    unsigned char topology[24] = {
        [21] = location >> 8 & 0xff, [22] = location >> 3 & 0x1f, [23] = location & 7};
    memcpy(topology, &(cl_uint){1}, sizeof(cl_uint));
    switch (property) {
    case CL_DEVICE_NAME:
        return answer_text(question, known[card].target);
    case DEVICE_BOARD_NAME_AMD:
        return answer_text(question, known[card].board);
    case CL_DEVICE_VENDOR:
        return answer_text(question, "Advanced Micro Devices, Inc.");
    case CL_DEVICE_VENDOR_ID:
        return answer(question, &(cl_uint){0x1002}, sizeof(cl_uint));
    case CL_DRIVER_VERSION:
        return answer_text(question, "3625.0 (HSA1.1,LC)");
    case CL_DEVICE_TYPE:
        return answer(question, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    case DEVICE_TOPOLOGY_AMD:
        return answer(question, topology, sizeof(topology));
    default:
        return CL_INVALID_VALUE;
    }
}
