/* How views become devices that can be known again, and stay within the agent's own masks. */
#include "agent/devices/merge.h"
#include "agent/devices/vendors.h"
#include "agent/os/dynamic_library.h"
#include "common/protocol/device.h"
#include "common/util/text.h"
#include "tests/unit/check.h"

#define VIEW(api, driver, identity, attrs)                                                         \
    "{'api':'" api "','driver':'" driver "','identity':'" identity "','attrs':{" attrs "}}"
#define CUDA(attrs) VIEW("cuda", "c", "0", "'type':'gpu'," attrs)
#define OPENCL(attrs)                                                                              \
    "{'api':'opencl','driver':'o','attrs':{'type':'gpu','opencl_platform':'P'," attrs "}}"
#define SOFTWARE(name, attrs)                                                                      \
    VIEW("opencl", "o", "P/" name "/#0",                                                           \
         "'type':'cpu','opencl_platform':'P','model':'" name "'" attrs)

static json_t *devices_of(const char *list)
{
    char *text = mem_printf("[%s]", list);
    json_t *views = quoted_json(text);
    apple_settle_views(views, "o");
    json_t *devices = merge_views(views);
    json_decref(views);
    free(text);
    return devices;
}

static void add_names(const json_t *device, struct strings *names)
{
    strings_add(names, json_get_text(device, "key"));
    json_get_strings(device, "aliases", names);
}

/* By the rule in merge.h. */
static bool is_known_as(const json_t *device, const json_t *known)
{
    if (text_equal(json_get_text(device, "key"), json_get_text(known, "key")))
        return true;
    struct strings ours = {0};
    struct strings theirs = {0};
    bool meet = false;
    add_names(device, &ours);
    add_names(known, &theirs);
    for (size_t i = 0; i < ours.count; i++)
        meet |= strings_contain(&theirs, ours.items[i]);
    strings_free(&ours);
    strings_free(&theirs);
    return meet &&
           device_could_be(json_object_get(device, "attrs"), json_object_get(known, "attrs"));
}

/* Each list makes one device; the answer must hold whichever came first. */
static void expect_same(const char *first, const char *second, bool same)
{
    json_t *before = devices_of(first);
    json_t *after = devices_of(second);
    assert_int_equal(json_array_size(before), 1);
    assert_int_equal(json_array_size(after), 1);
    assert_int_equal(is_known_as(json_array_get(after, 0), json_array_get(before, 0)), same);
    assert_int_equal(is_known_as(json_array_get(before, 0), json_array_get(after, 0)), same);
    json_decref(before);
    json_decref(after);
}

TEST(a_card_is_known_again_when_a_driver_gains_or_loses_a_mark)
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

TEST(a_card_is_known_again_when_one_view_breaks)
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

TEST(a_processor_is_known_again_under_any_name_or_made_up_uuid)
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
        json_t *devices = devices_of(lists[i]);
        struct strings names = {0};
        assert_int_equal(json_array_size(devices), 2);
        add_names(json_array_get(devices, 0), &names);
        add_names(json_array_get(devices, 1), &names);
        strings_sort(&names);
        for (size_t j = 1; j < names.count; j++)
            assert_string_not_equal(names.items[j - 1], names.items[j]);
        strings_free(&names);
        json_decref(devices);
    }
}

/* Releases views. */
static void expect_identities(json_t *views, const char *expected)
{
    struct buffer found = {0};
    for (size_t i = 0; i < json_array_size(views); i++)
        buffer_add(&found, json_get_text(json_array_get(views, i), "identity"));
    check_and_free(buffer_take(&found), expected);
    json_decref(views);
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
        json_t *views =
            quoted_json("[{'api':'hip','identity':'a','attrs':{'uuid':'GPU-aa'}},"
                        "{'api':'hip','identity':'b','attrs':{'uuid':'GPU-bb'}},"
                        "{'api':'hip','identity':'c','attrs':{'uuid':'GPU-cc'}},"
                        "{'api':'hip','identity':'d','attrs':{'uuid':'GPU-cc'}},"
                        "{'api':'opencl','identity':'m','attrs':{'type':'gpu','vendor':'amd'}}]");
        json_t *env = json_object();
        json_set_text(env, "ROCR_VISIBLE_DEVICES", cases[i].rocr);
        json_set_text(env, "HIP_VISIBLE_DEVICES", cases[i].hip);
        json_set_text(env, "CUDA_VISIBLE_DEVICES", cases[i].cuda);
        json_set_text(env, "GPU_DEVICE_ORDINAL", cases[i].ordinal);
        amd_settle_views(views, env);
        expect_identities(views, cases[i].seen);
        json_decref(env);
    }
}

TEST(an_old_drivers_slice_and_an_old_mask_are_understood)
{
    json_t *views = quoted_json(
        "[{'api':'cuda','identity':'parent','attrs':{'uuid':'MIG-p'}},"
        "{'api':'nvml','identity':'GPU-p','sliced':true,'attrs':{'uuid':'GPU-p'}},"
        "{'api':'nvml','identity':'a','card':'GPU-p','path':'MIG-GPU-p/1/0','sensor':{},"
        "'attrs':{'uuid':'MIG-a'}},"
        "{'api':'nvml','identity':'b','card':'GPU-p','path':'MIG-GPU-p/2/0','sensor':{},"
        "'attrs':{'uuid':'MIG-b'}}]");
    struct strings problems = {0};
    nvidia_settle_views(views, "MIG-GPU-p/2/0", true, &problems);
    assert_int_equal(problems.count, 0);
    expect_identities(views, "b");
}

TEST(an_absent_library_is_told_from_a_broken_one_on_linux_and_macos)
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
        cmocka_unit_test(a_card_is_known_again_when_a_driver_gains_or_loses_a_mark),
        cmocka_unit_test(a_card_is_known_again_when_one_view_breaks),
        cmocka_unit_test(another_card_is_a_new_device_even_in_the_same_slot),
        cmocka_unit_test(a_processor_is_known_again_under_any_name_or_made_up_uuid),
        cmocka_unit_test(no_two_devices_share_a_key_or_an_alias),
        cmocka_unit_test(amds_masks_stack_as_its_runtimes_stack_them),
        cmocka_unit_test(an_old_drivers_slice_and_an_old_mask_are_understood),
        cmocka_unit_test(an_absent_library_is_told_from_a_broken_one_on_linux_and_macos),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
