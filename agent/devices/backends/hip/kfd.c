/*
 * AMD's GPUs as ROCm would find them, from the kernel's KFD topology and with no library. Lists all
 * that ROCr can open, in its order and whatever the masks say; see agent/devices/vendors.h.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/devices/backends/backend.h"
#include "agent/os/sysfs.h"
#include "common/jobfile/job_env.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define NODES "/sys/devices/virtual/kfd/kfd/topology/nodes"
#define DEVICE_MI300A 0x74a0
#define HEAP_PUBLIC 1
#define HEAP_PRIVATE 2
#define FUNCTION_BITS 7U
#define PATH_SIZE 64

struct node {
    char *properties;
    uint64_t unique_id; /* zero for none */
    unsigned domain;
    unsigned location; /* bus << 8 | device << 3 | function, or partition in the function's place */
    int64_t memory;
    bool usable;
};

struct topology {
    struct node *nodes; /* the GPUs that we may read about, by number */
    size_t count;
    char forbidden[PATH_SIZE]; /* a render node whose permissions keep us out, or empty */
};

/* ---- Reading the topology ---- */

static int64_t memory_of(const char *folder)
{
    struct path banks = path_in(folder, "mem_banks");
    struct strings names = {0};
    struct error unknown;
    uint64_t bytes = 0;
    file_list(banks.text, &names, &unknown);
    for (size_t i = 0; i < names.count; i++) {
        char *bank = sysfs_text(path_in(banks.text, names.items[i]).text, "properties");
        uint64_t heap = sysfs_property(bank, "heap_type");
        if (heap == HEAP_PUBLIC || heap == HEAP_PRIVATE)
            bytes += sysfs_property(bank, "size_in_bytes");
        free(bank);
    }
    strings_free(&names);
    return (int64_t)bytes;
}

/* A cgroup denies with EPERM, and then the GPU is someone else's; file modes deny with EACCES. */
static bool may_render(struct topology *topology, int minor)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof(path), "/dev/dri/renderD%d", minor);
    if (access(path, R_OK | W_OK) == 0)
        return true;
    if (errno == EACCES)
        memcpy(topology->forbidden, path, sizeof(path));
    return false;
}

static void add_node(struct topology *topology, const char *folder)
{
    /* A processor has no SIMDs, and a GPU that a cgroup denies cannot be read. */
    char *properties = sysfs_text(folder, "properties");
    if (!sysfs_property(properties, "simd_count")) {
        free(properties);
        return;
    }
    struct node node = {
        .properties = properties,
        .unique_id = sysfs_property(properties, "unique_id"),
        .domain = (unsigned)sysfs_property(properties, "domain"),
        .location = (unsigned)sysfs_property(properties, "location_id"),
        .memory = memory_of(folder),
        .usable = may_render(topology, (int)sysfs_property(properties, "drm_render_minor")),
    };
    topology->nodes = mem_resize(topology->nodes, topology->count + 1, sizeof(node));
    topology->nodes[topology->count++] = node;
}

static int compare_numbers(const void *a, const void *b)
{
    long first = strtol(*(char *const *)a, NULL, 10);
    long second = strtol(*(char *const *)b, NULL, 10);
    return (first > second) - (first < second);
}

static struct topology read_topology(void)
{
    struct topology topology = {0};
    struct strings names = {0};
    struct error absent;
    if (file_list(NODES, &names, &absent) && names.count)
        qsort(names.items, names.count, sizeof(*names.items), compare_numbers);
    for (size_t i = 0; i < names.count; i++)
        add_node(&topology, path_in(NODES, names.items[i]).text);
    strings_free(&names);
    return topology;
}

/* ---- Describing a node ---- */

struct address {
    char text[32];
};

static struct address address_of(unsigned domain, unsigned location)
{
    struct address address;
    snprintf(address.text, sizeof(address.text), "%04x:%02x:%02x.%x", domain, location >> 8 & 0xff,
             location >> 3 & 0x1f, location & FUNCTION_BITS);
    return address;
}

/* Such as "CPX3", or NULL for a whole card. The mode tells where a cgroup hides the siblings. */
static char *partition_of(const struct topology *topology, const struct node *node)
{
    unsigned number = node->location & FUNCTION_BITS;
    bool has_sibling = false;
    for (const struct node *other = topology->nodes; other < topology->nodes + topology->count;
         other++) {
        if (other == node || other->domain != node->domain ||
            other->location >> 3 != node->location >> 3)
            continue;
        has_sibling = true;
        number +=
            other < node && other->location == node->location; /* a kernel that numbers none */
    }
    struct address card = address_of(node->domain, node->location & ~FUNCTION_BITS);
    char *mode =
        sysfs_text(path_in(SYSFS_PCI_DEVICES, card.text).text, "current_compute_partition");
    bool is_divided = mode && text_ends_with(mode, "PX") && !text_equal(mode, "SPX");
    char *partition =
        is_divided || has_sibling ? mem_printf("%s%u", is_divided ? mode : "", number) : NULL;
    free(mode);
    return partition;
}

/* Most APUs pass for cards in the topology, so they are known by their targets. */
static bool shares_host_memory(const struct node *node)
{
    static const uint64_t targets[] = {
        80001,  90002,  90009,  90012,  100103, 100303, 100305,
        100306, 100307, 110003, 110500, 110501, 110502, 110503,
    };
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        if (sysfs_property(node->properties, "gfx_target_version") == targets[i])
            return true;
    }
    return sysfs_property(node->properties, "cpu_cores_count") ||
           sysfs_property(node->properties, "device_id") == DEVICE_MI300A;
}

/* Only AMD's own packages give the module a version; otherwise it is the kernel's. */
static void add_driver(json_t *attrs)
{
    struct utsname system = {0};
    char *version = sysfs_text("/sys/module/amdgpu", "version");
    json_set_text(attrs, "driver", version || uname(&system) != 0 ? version : system.release);
    free(version);
}

static json_t *attributes_of(const struct node *node, const char *address)
{
    json_t *attrs =
        json_pack("{s:s,s:s,s:b,s:s}", "type", "gpu", "vendor", "amd", "fp64", 1, "pci", address);
    char *model = sysfs_text(path_in(SYSFS_PCI_DEVICES, address).text, "product_name");
    json_set_text(attrs, "model", model);
    free(model);
    unsigned target = (unsigned)sysfs_property(node->properties, "gfx_target_version");
    if (target)
        json_object_set_new(
            attrs, "arch",
            json_sprintf("gfx%u%x%x", target / 10000, target / 100 % 100, target % 100));
    if (node->memory > 0)
        json_set_int(attrs, "memory", node->memory);
    if (node->unique_id)
        json_object_set_new(attrs, "uuid", json_sprintf("GPU-%016" PRIx64, node->unique_id));
    add_driver(attrs);
    return attrs;
}

static bool has_own_id(const struct topology *topology, const struct node *node)
{
    size_t holders = 0;
    for (size_t i = 0; i < topology->count; i++)
        holders += topology->nodes[i].unique_id == node->unique_id;
    return node->unique_id && holders == 1;
}

static json_t *describe(const struct topology *topology, const struct node *node, size_t index)
{
    char *partition = partition_of(topology, node);
    struct address card =
        address_of(node->domain, partition ? node->location & ~FUNCTION_BITS : node->location);
    json_t *attrs = attributes_of(node, card.text);
    /* ROCr refuses a UUID that two nodes have, and then only the index is left. */
    json_t *identity = has_own_id(topology, node) ? json_incref(json_object_get(attrs, "uuid"))
                                                  : json_sprintf("%zu", index);
    const char *sharing = partition ? "/partition" : shares_host_memory(node) ? "/apu" : "";
    json_t *view =
        json_pack("{s:o,s:o,s:{s:s,s:o}}", "identity", identity, "attrs", attrs, "sensor", "name",
                  "amdgpu", "identity", json_sprintf("%s%s", card.text, sharing));
    json_set_text(view, "location", address_of(node->domain, node->location).text);
    json_set_text(view, "part", partition);
    json_object_set_new(view, "product",
                        json_sprintf("%04" PRIx64, sysfs_property(node->properties, "device_id")));
    free(partition);
    return view;
}

/* ---- The list ---- */

static bool is_meant_to_see_none(void)
{
    for (const char *const *name = JOB_ENV_AMD_MASKS; *name; name++) {
        if (text_equal(getenv(*name), ""))
            return true;
    }
    return false;
}

static bool explain_denial(const char *path, int cause, struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "ROCm cannot open %s: %s; %s", path, strerror(cause),
                     cause == EACCES
                         ? "add this user to the group that owns it, usually render"
                         : "give it to this container or cgroup, or check the kernel's log");
}

static bool add_views(const struct topology *topology, json_t *views, struct error *error)
{
    for (size_t i = 0; i < topology->count; i++) {
        if (!topology->nodes[i].usable)
            continue;
        if (access("/dev/kfd", R_OK | W_OK) != 0)
            return explain_denial("/dev/kfd", errno, error);
        json_array_append_new(views,
                              describe(topology, &topology->nodes[i], json_array_size(views)));
    }
    return !*topology->forbidden || explain_denial(topology->forbidden, EACCES, error);
}

static bool list_devices(json_t *views, struct error *error)
{
    struct topology topology = read_topology();
    bool ok = add_views(&topology, views, error) || is_meant_to_see_none();
    for (size_t i = 0; i < topology.count; i++)
        free(topology.nodes[i].properties);
    free(topology.nodes);
    return ok;
}

const struct backend KFD_BACKEND = {"kfd", "amdgpu", list_devices};
