/*
 * A fake of both Metal and the Objective-C runtime. Like them, it ends the process if an object
 * lacks a method, and has no default device until CoreGraphics is loaded.
 *
 *   GPU_FAKE_METAL           the names of the listed devices, each ended by a semicolon
 *   GPU_FAKE_METAL_DEFAULT   the name of the default device; nil if unset
 *   GPU_FAKE_METAL_OLD       if set, devices do not know their working set
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CORE_GRAPHICS "/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics"
#define DEVICE_LIMIT 8

struct object {
    const char *methods; /* with a space on both sides of each */
    char text[64];
    struct object *name;
};

static struct object devices[DEVICE_LIMIT], names[DEVICE_LIMIT];
static size_t device_count;
static int pools;

static struct object *add_device(const char *name, size_t length)
{
    size_t i = device_count++;
    names[i].methods = " UTF8String ";
    snprintf(names[i].text, sizeof(names[i].text), "%.*s", (int)length, name);
    devices[i].methods =
        getenv("GPU_FAKE_METAL_OLD") ? " name " : " name recommendedMaxWorkingSetSize ";
    devices[i].name = &names[i];
    return &devices[i];
}

void *MTLCopyAllDevices(void)
{
    static struct object list = {" count objectAtIndex: "};
    const char *name = getenv("GPU_FAKE_METAL");
    for (const char *end; name && (end = strchr(name, ';')); name = end + 1)
        add_device(name, (size_t)(end - name));
    return &list;
}

void *MTLCreateSystemDefaultDevice(void)
{
    const char *name = getenv("GPU_FAKE_METAL_DEFAULT");
    bool has_graphics = dlopen(CORE_GRAPHICS, RTLD_NOW | RTLD_NOLOAD) != NULL;
    return name && has_graphics ? add_device(name, strlen(name)) : NULL;
}

/* A selector differs from its name, so that passing a plain string instead is detected. */
const char *sel_registerName(const char *name)
{
    static char selectors[256][48];
    static size_t count;
    char *selector = selectors[count++ % 256];
    snprintf(selector, sizeof(selectors[0]), " %s ", name);
    return selector;
}

void *objc_autoreleasePoolPush(void)
{
    pools++;
    return &pools;
}

void objc_autoreleasePoolPop(void *pool)
{
    --*(int *)pool;
}

uint64_t objc_msgSend(const struct object *receiver, const char *selector, const char *argument)
{
    if (!receiver)
        return 0;
    if (strcmp(selector, " respondsToSelector: ") == 0) /* a BOOL leaves the upper bits unset */
        return 0xff00U | (strstr(receiver->methods, argument) != NULL);
    if (!pools || *selector != ' ' || !strstr(receiver->methods, selector)) {
        fprintf(stderr, "unrecognized selector%s\n", selector);
        _Exit(1);
    }
    if (strcmp(selector, " count ") == 0)
        return device_count;
    if (strcmp(selector, " objectAtIndex: ") == 0)
        return (uintptr_t)&devices[(uintptr_t)argument];
    if (strcmp(selector, " name ") == 0)
        return (uintptr_t)receiver->name;
    return strcmp(selector, " UTF8String ") == 0 ? (uintptr_t)receiver->text : (uint64_t)48 << 30;
}
