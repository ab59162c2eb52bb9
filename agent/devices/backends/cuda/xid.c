#include "agent/devices/backends/cuda/xid.h"

#include "common/util/buffer.h"

#define RESET "reset the card with nvidia-smi --gpu-reset, or reboot"

/* The numbers are those of nverror.h in NVIDIA's open kernel modules. */
static const struct xid {
    unsigned number;
    const char *meaning;
    const char *remedy; /* set only if the hardware or its firmware is at fault */
} XIDS[] = {
    {13, "a kernel raised an exception, such as for an address out of range"},
    {31, "a kernel used an address that is not mapped"},
    {43, "the card stopped a program's work after its fault"},
    {45, "the driver cleaned up after a program that was ended"},
    {68, "the video decoder raised an exception"},
    {109, "a context switch timed out"},

    /* These report wear that the card has handled, or follow up on another Xid. */
    {63, "the card set a piece of its memory aside"},
    {92, "the card corrected many single-bit errors"},
    {154, "the driver named a recovery action, which the kernel's log has"},

    {48, "a double-bit ECC error", RESET},
    {62, "the card's controller halted", RESET},
    {64, "the card could not set bad memory aside", "replace the card"},
    {74, "an NVLink error", "check the links, and " RESET},
    {79, "the card fell off the bus", "reboot, and check its power and seating"},
    {94, "a memory error that was contained", RESET},
    {95, "a memory error that was not contained", RESET},
    {119, "the card's firmware did not answer", RESET},
    {120, "the card's firmware failed", RESET},
};

static const struct xid *find(unsigned long long number)
{
    static const struct xid unknown = {0, "an error that is not known to be the hardware's"};
    for (size_t i = 0; i < ARRAY_SIZE(XIDS); i++) {
        if (XIDS[i].number == number)
            return &XIDS[i];
    }
    return &unknown;
}

bool xid_is_hardware(unsigned long long xid)
{
    return find(xid)->remedy != NULL;
}

char *xid_describe(unsigned long long xid, unsigned times)
{
    const struct xid *known = find(xid);
    struct buffer text = {0};
    buffer_printf(&text, "Xid %llu", xid);
    if (times > 1)
        buffer_printf(&text, ", %u times", times);
    buffer_printf(&text, ": %s", known->meaning);
    if (known->remedy)
        buffer_printf(&text, "; %s", known->remedy);
    buffer_add(&text, ".");
    return buffer_take(&text);
}
