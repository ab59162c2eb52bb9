/* Merging the drivers' views into devices, and classifying an OpenCL device. */
#include "agent/devices/backends/compute_api.h"
#include "agent/devices/backends/opencl/driver.h"
#include "agent/devices/merge.h"
#include "tests/unit/check.h"

/* Takes ownership of json. */
static struct vec merge_json(json_t *json)
{
    struct vec views = {0};
    driver_views_from_json(&views, json);
    json_decref(json);
    return merge_views(&views);
}

/* A view is "API DRIVER IDENTITY ATTRS"; a device comes out as "KEY API+API". */
static void expect_merge(const char *first, const char *second, const char *expected)
{
    const char *given[] = {first, second};
    json_t *views = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(given); i++) {
        struct strings words = {0};
        strings_split(&words, given[i], ' ');
        json_array_append_new(views, json_pack("{s:s,s:s,s:s,s:o}", "api", words.items[0], "driver",
                                               words.items[1], "identity", words.items[2], "attrs",
                                               quoted_json(words.items[3])));
        strings_free(&words);
    }
    struct vec devices = merge_json(views);
    struct buffer found = {0};
    for (size_t i = 0; i < devices.count; i++) {
        const struct local_device *device = devices.items[i];
        char *joined = strings_join(attributes_list(&device->attrs, "api"), "+");
        buffer_separate(&found, "; ");
        buffer_printf(&found, "%s %s", device->key, joined);
        free(joined);
    }
    check_and_free(buffer_take(&found), expected);
    local_devices_free(&devices);
}

TEST(views_merge_by_uuid_or_else_by_address_and_model)
{
    expect_merge("cuda c 0 {'uuid':'GPU-AB'}", "opencl o x {'uuid':'ab'}", "uuid:ab cuda+opencl");
    expect_merge("cuda c 0 {'uuid':'ab','pci':'1','model':'M'}",
                 "opencl o x {'pci':'1','model':'M'}", "uuid:ab cuda+opencl");
    expect_merge("opencl o x {'uuid':'ab'}", "opencl p y {'uuid':'ab'}", "uuid:ab opencl");
}

TEST(views_that_differ_or_are_ambiguous_stay_apart)
{
    expect_merge("cuda c 0 {'uuid':'ab','pci':'1'}", "opencl o x {'uuid':'cd','pci':'1'}",
                 "uuid:ab cuda; uuid:cd opencl");
    expect_merge("cuda c 0 {'pci':'1','model':'M'}", "opencl o x {'pci':'1','model':'N'}",
                 "pci:1/M cuda; pci:1/N opencl");
    expect_merge("opencl o x {'uuid':'00'}", "opencl o y {'uuid':'00'}", "x opencl; y opencl");
    expect_merge("opencl o x {}", "opencl p x {}", "x opencl; x@p opencl");
}

TEST(the_earlier_view_wins_and_the_later_fills_in)
{
    json_t *views = quoted_json("[{'api':'cuda','driver':'c','attrs':{'uuid':'a','memory':2}},"
                                "{'api':'opencl','driver':'o',"
                                "'attrs':{'uuid':'a','memory':1,'fp64':true}}]");
    struct vec devices = merge_json(views);
    json_t *attrs = attributes_to_json(&((struct local_device *)devices.items[0])->attrs);
    check_json(attrs, "{'api':['cuda','opencl'],'uuid':'a','memory':2,'fp64':true}");
    json_decref(attrs);
    local_devices_free(&devices);
}

TEST(a_cpu_or_a_simulator_is_never_a_gpu)
{
    static const struct {
        cl_device_type claim;
        const char *platform, *name, *type;
    } cases[] = {
        {CL_DEVICE_TYPE_GPU, "NVIDIA CUDA", "NVIDIA H100", "gpu"},
        {CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT, "rusticl", "AMD Radeon (LLVM 15)", "gpu"},
        {CL_DEVICE_TYPE_ACCELERATOR, "Xilinx", "xilinx_u250", "accelerator"},
        {CL_DEVICE_TYPE_CPU, "Portable Computing Language", "pthread-skylake", "cpu"},
        {CL_DEVICE_TYPE_GPU, "rusticl", "llvmpipe (LLVM 15.0.6, 256 bits)", "cpu"},
        {CL_DEVICE_TYPE_GPU, "OpenCLOn12", "Microsoft Basic Render Driver", "cpu"},
        {CL_DEVICE_TYPE_GPU, "Oclgrind", "Oclgrind Simulator", "emulated"},
        {CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU, "Other", "Other", "emulated"},
        {CL_DEVICE_TYPE_ACCELERATOR, "Intel(R) FPGA Emulation Platform", "FPGA", "emulated"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(opencl_device_type(cases[i].claim, cases[i].platform, cases[i].name),
                            cases[i].type);
}

TEST(each_descriptor_has_the_name_of_its_row_in_the_table)
{
#define CHECK_ROW(name, descriptor, masks) assert_ptr_equal(compute_api_find(name), &(descriptor));
    COMPUTE_API_TABLE(CHECK_ROW)
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_merge_by_uuid_or_else_by_address_and_model),
        cmocka_unit_test(views_that_differ_or_are_ambiguous_stay_apart),
        cmocka_unit_test(the_earlier_view_wins_and_the_later_fills_in),
        cmocka_unit_test(a_cpu_or_a_simulator_is_never_a_gpu),
        cmocka_unit_test(each_descriptor_has_the_name_of_its_row_in_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
