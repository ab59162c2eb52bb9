/* Tests that devices keep their identity when drivers change, and respect the agent's own masks. */
#include "agent/devices/backends/compute_api.h"
#include "agent/devices/backends/opencl/icd.h"
#include "agent/devices/merge.h"
#include "agent/os/dynamic_library.h"
#include "common/util/text.h"
#include "tests/unit/check.h"

#define VIEW(api, driver, identity, attrs)                                                         \
    "{'api':'" api "','driver':'" driver "','identity':'" identity "','attrs':{" attrs "}}"
#define CUDA(attrs) VIEW("cuda", "c", "0", "'type':'gpu'," attrs)
#define OPENCL(attrs)                                                                              \
    "{'api':'opencl','driver':'" OPENCL_APPLE_FRAMEWORK "',"                                       \
    "'attrs':{'type':'gpu','opencl_platform':'P'," attrs "}}"
#define SOFTWARE(name, attrs)                                                                      \
    VIEW("opencl", "o", "P/" name "/#0",                                                           \
         "'type':'cpu','opencl_platform':'P','model':'" name "'" attrs)

static struct vec parse_views(const char *text)
{
    struct vec views = {0};
    json_t *json = quoted_json(text);
    driver_views_from_json(&views, json);
    json_decref(json);
    return views;
}

static struct vec devices_of(const char *list)
{
    char *text = mem_printf("[%s]", list);
    struct vec views = parse_views(text);
    free(text);
    METAL_API.reconcile(&views, NULL, NULL);
    return merge_views(&views);
}

static void add_names(const struct local_device *device, struct strings *names)
{
    strings_add(names, device->key);
    for (size_t i = 0; i < device->aliases.count; i++)
        strings_add(names, device->aliases.items[i]);
}

/* Whether the server would recognise the device, by the rule in merge.h. */
static bool is_known_as(const struct local_device *device, const struct local_device *known)
{
    if (text_equal(device->key, known->key))
        return true;
    struct strings ours = {0};
    struct strings theirs = {0};
    bool overlap = false;
    add_names(device, &ours);
    add_names(known, &theirs);
    for (size_t i = 0; i < ours.count; i++)
        overlap |= strings_contain(&theirs, ours.items[i]);
    strings_free(&ours);
    strings_free(&theirs);
    return overlap && attributes_may_be_same_device(&device->attrs, &known->attrs);
}

/* Each list makes one device; the answer must hold whichever came first. */
static void expect_same(const char *first, const char *second, bool same)
{
    struct vec before = devices_of(first);
    struct vec after = devices_of(second);
    assert_int_equal(before.count, 1);
    assert_int_equal(after.count, 1);
    assert_int_equal(is_known_as(after.items[0], before.items[0]), same);
    assert_int_equal(is_known_as(before.items[0], after.items[0]), same);
    local_devices_free(&before);
    local_devices_free(&after);
}

TEST(a_card_is_recognised_when_a_driver_gains_or_loses_an_identifier)
{
    const char *both = OPENCL("'model':'M','uuid':'a','pci':'1'");
    expect_same(both, OPENCL("'model':'M','pci':'1'"), true);
    expect_same(both, OPENCL("'model':'M'"), true);
    expect_same(both, OPENCL("'model':'N','uuid':'a','pci':'2'"), true);
    expect_same(OPENCL("'model':'M','pci':'1'"), OPENCL("'model':'M'"), true);
    expect_same(OPENCL("'model':'GeForce','pci':'1'"), OPENCL("'model':'NVIDIA GeForce','pci':'1'"),
                true);
    expect_same(OPENCL("'model':'RX (navi21, LLVM 15.0.6, DRM 3.49)'"),
                OPENCL("'model':'RX (radeonsi, navi21, LLVM 19.1.7)'"), true);
}

TEST(a_card_is_recognised_when_one_of_its_drivers_breaks)
{
    expect_same(CUDA("'model':'M','uuid':'GPU-a','pci':'1'") "," OPENCL("'model':'M','pci':'1'"),
                OPENCL("'model':'M','pci':'1'"), true);
    expect_same(VIEW("metal", "m", "0",
                     "'type':'gpu','model':'AMD X'") "," OPENCL("'model':'AMD X Compute Engine'"),
                OPENCL("'model':'AMD X Compute Engine'"), true);
}

TEST(another_card_is_a_new_device_even_in_the_same_slot)
{
    expect_same(CUDA("'model':'M','uuid':'GPU-a','pci':'1'"),
                CUDA("'model':'M','uuid':'GPU-b','pci':'1'"), false);
    expect_same(OPENCL("'model':'M','pci':'1'"), OPENCL("'model':'N','pci':'1'"), false);
    expect_same(OPENCL("'model':'M','pci':'1'"), OPENCL("'model':'M','pci':'2'"), false);
    expect_same(OPENCL("'model':'HD (GT2)'"), OPENCL("'model':'HD (GT3)'"), false);
    expect_same(OPENCL("'model':'M'"), SOFTWARE("N", ""), false);
}

TEST(a_cpu_is_recognised_under_any_name_or_made_up_uuid)
{
    const char *old = SOFTWARE("llvmpipe (LLVM 15.0.6, 256 bits)", "");
    const char *newer = SOFTWARE("llvmpipe (LLVM 19.1.7, 256 bits)", ",'uuid':'a'");
    expect_same(old, newer, true);
    expect_same(newer, SOFTWARE("llvmpipe (LLVM 20.1.2, 256 bits)", ",'uuid':'b'"), true);
    expect_same(SOFTWARE("pthread-skylake", ""), SOFTWARE("cpu-skylake", ""), true);
}

TEST(no_two_devices_share_a_key_or_an_alias)
{
    const char *const lists[] = {
        SOFTWARE("M", "") "," SOFTWARE("M", ""),
        SOFTWARE("M", "") "," VIEW("opencl", "p", "P/M/#0",
                                   "'type':'cpu','opencl_platform':'P','model':'M'"),
        CUDA("'model':'M','uuid':'MIG-a','pci':'1'") "," CUDA(
            "'model':'M','uuid':'MIG-b','pci':'1'"),
        CUDA("'model':'M','uuid':'GPU-a','pci':'1'") "," OPENCL("'model':'M','uuid':'b','pci':'1'"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        struct vec devices = devices_of(lists[i]);
        struct strings names = {0};
        assert_int_equal(devices.count, 2);
        add_names(devices.items[0], &names);
        add_names(devices.items[1], &names);
        strings_sort(&names);
        for (size_t j = 1; j < names.count; j++)
            assert_string_not_equal(names.items[j - 1], names.items[j]);
        strings_free(&names);
        local_devices_free(&devices);
    }
}

/* Frees the views. */
static void expect_identities(struct vec *views, const char *expected)
{
    struct buffer found = {0};
    for (size_t i = 0; i < views->count; i++)
        buffer_add(&found, ((struct driver_view *)views->items[i])->identity);
    check_and_free(buffer_take(&found), expected);
    driver_views_free(views);
}

TEST(amds_masks_stack_as_its_runtimes_stack_them)
{
    static const struct {
        const char *rocr, *hip, *cuda, *ordinal;
        const char *seen; /* m is Mesa's view, which has no address */
    } cases[] = {
        {NULL, NULL, NULL, NULL, "abcdm"},
        {"", NULL, NULL, NULL, ""},
        {"3, 1", NULL, NULL, NULL, "bd"},
        {"1,9,2", NULL, NULL, NULL, "b"},
        {"1,1,2", NULL, NULL, NULL, "b"},
        {"gpu-B,0", NULL, NULL, NULL, "ab"},
        {"0,GPU-cc,1", NULL, NULL, NULL, "a"}, /* two have that UUID */
        {"GPU-XX", NULL, NULL, NULL, ""},
        {"3,2", "0", NULL, NULL, "d"},
        {"2,3", NULL, "1", NULL, "d"},
        {"2,3", "0", "1", NULL, "c"},
        {"1,2,3", "0,1", NULL, "1,2", "c"},
        {"1", NULL, "0", NULL, "b"},
        {"2", "2", "2", "2", "c"},
        {"1,3", NULL, "1,3", "1,3", "bd"},
        {NULL, "2", NULL, NULL, "c"},
        {NULL, NULL, NULL, "1", "b"},
        {NULL, NULL, "", NULL, ""},
        {NULL, NULL, "GPU-11111111-1111", NULL, ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct vec views =
            parse_views("[{'api':'hip','identity':'a','attrs':{'uuid':'GPU-aa'}},"
                        "{'api':'hip','identity':'b','attrs':{'uuid':'GPU-bb'}},"
                        "{'api':'hip','identity':'c','attrs':{'uuid':'GPU-cc'}},"
                        "{'api':'hip','identity':'d','attrs':{'uuid':'GPU-cc'}},"
                        "{'api':'opencl','identity':'m','attrs':{'type':'gpu','vendor':'amd'}}]");
        struct env env = {0};
        env_set(&env, "ROCR_VISIBLE_DEVICES", cases[i].rocr);
        env_set(&env, "HIP_VISIBLE_DEVICES", cases[i].hip);
        env_set(&env, "CUDA_VISIBLE_DEVICES", cases[i].cuda);
        env_set(&env, "GPU_DEVICE_ORDINAL", cases[i].ordinal);
        HIP_API.reconcile(&views, &env, NULL);
        expect_identities(&views, cases[i].seen);
        env_free(&env);
    }
}

TEST(an_old_drivers_slice_and_an_old_mask_are_understood)
{
    struct vec views = parse_views(
        "[{'api':'cuda','identity':'parent','attrs':{'uuid':'MIG-p'}},"
        "{'api':'nvml','identity':'GPU-p','sliced':true,'attrs':{'uuid':'GPU-p'}},"
        "{'api':'nvml','identity':'a','card':'GPU-p','path':'MIG-GPU-p/1/0','sensor':{},"
        "'attrs':{'uuid':'MIG-a'}},"
        "{'api':'nvml','identity':'b','card':'GPU-p','path':'MIG-GPU-p/2/0','sensor':{},"
        "'attrs':{'uuid':'MIG-b'}}]");
    struct strings problems = {0};
    struct env env = {0};
    env_set(&env, "CUDA_VISIBLE_DEVICES", "MIG-GPU-p/2/0");
    CUDA_API.reconcile(&views, &env, &problems);
    env_free(&env);
    assert_int_equal(problems.count, 0);
    expect_identities(&views, "b");
}

TEST(an_absent_library_is_distinguished_from_a_broken_one_on_linux_and_macos)
{
    static const struct {
        const char *cause;
        bool absent;
    } cases[] = {
        {"libx: cannot open shared object file: No such file or directory", true},
        {"liby: cannot open shared object file: No such file or directory", false},
        {"libx: invalid ELF header", false},
        {"dlopen(libx, 6): image not found", true},
        {"dlopen(libx, 0x0006): tried: 'libx' (no such file), '/usr/lib/libx' (no such file, not "
         "in dyld cache)",
         true},
        {"dlopen(libx, 0x0006): tried: 'libx' (no such file), '/usr/lib/libx' (not a mach-o file)",
         false},
        {"dlopen(libx, 0x0006): Library not loaded: liby Reason: tried: 'liby' (no such file)",
         false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(dynamic_library_is_absent("libx", cases[i].cause), cases[i].absent);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_card_is_recognised_when_a_driver_gains_or_loses_an_identifier),
        cmocka_unit_test(a_card_is_recognised_when_one_of_its_drivers_breaks),
        cmocka_unit_test(another_card_is_a_new_device_even_in_the_same_slot),
        cmocka_unit_test(a_cpu_is_recognised_under_any_name_or_made_up_uuid),
        cmocka_unit_test(no_two_devices_share_a_key_or_an_alias),
        cmocka_unit_test(amds_masks_stack_as_its_runtimes_stack_them),
        cmocka_unit_test(an_old_drivers_slice_and_an_old_mask_are_understood),
        cmocka_unit_test(an_absent_library_is_distinguished_from_a_broken_one_on_linux_and_macos),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
