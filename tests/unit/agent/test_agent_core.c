/* What an agent holds, and how it makes devices of its drivers' views. */
#include "agent/devices/backends/opencl/driver.h"
#include "agent/devices/merge.h"
#include "agent/job/attempt_state.h"
#include "tests/unit/check.h"

static void expect_step(struct attempt_record *holding, enum attempt_event event, enum attempt_phase state,
                        unsigned actions)
{
    assert_int_equal(attempt_state_step(holding, event), actions);
    assert_int_equal(holding->state, state);
}

TEST(an_attempt_is_launched_finished_and_dropped_once_each)
{
    struct attempt_record holding = {.state = PHASE_PREPARING};
    expect_step(&holding, EVENT_PREPARED, PHASE_RUNNING, ACTION_LAUNCH);
    expect_step(&holding, EVENT_PREPARED, PHASE_RUNNING, 0);
    expect_step(&holding, EVENT_SETTLED, PHASE_RUNNING, 0);
    expect_step(&holding, EVENT_ENDED, PHASE_ENDED, ACTION_FINISH);
    expect_step(&holding, EVENT_ENDED, PHASE_ENDED, 0);
    expect_step(&holding, EVENT_UNWANTED, PHASE_ENDED, 0);
    expect_step(&holding, EVENT_SETTLED, PHASE_ENDED, ACTION_DROP);
}

TEST(an_unwanted_attempt_is_stopped_or_never_launched)
{
    struct attempt_record running = {.state = PHASE_RUNNING};
    expect_step(&running, EVENT_UNWANTED, PHASE_STOPPING, ACTION_STOP);
    expect_step(&running, EVENT_UNWANTED, PHASE_STOPPING, 0);
    expect_step(&running, EVENT_ENDED, PHASE_ENDED, ACTION_FINISH | ACTION_POLL);
    struct attempt_record preparing = {.state = PHASE_PREPARING};
    expect_step(&preparing, EVENT_UNWANTED, PHASE_ENDED, ACTION_DROP | ACTION_POLL);
    expect_step(&preparing, EVENT_PREPARED, PHASE_ENDED, 0);
}

TEST(a_reply_starts_what_is_missing_and_ends_what_it_leaves_out)
{
    struct attempt_table attempt_table = {0};
    struct vec unwanted = {0};
    struct vec assignments = {0};
    struct attempt_record *kept = attempt_state_add(&attempt_table, "kept", "g0", PHASE_RUNNING);
    struct attempt_record *old = attempt_state_add(&attempt_table, "old", "g1", PHASE_PREPARING);
    json_t *reply = quoted_json("{'attempts':[{'token':'kept','assignment':{'n':1}},"
                                "{'token':'finished'},{'token':'new','assignment':{'n':2}}]}");
    attempt_state_compare(&attempt_table, reply, &unwanted, &assignments);
    assert_ptr_equal(vec_pop(&unwanted), old);
    check_json(vec_pop(&assignments), "{'n':2}");
    assert_int_equal(unwanted.count + assignments.count, 0);
    json_decref(reply);
    vec_free(&unwanted);
    vec_free(&assignments);
    attempt_state_remove(&attempt_table, kept);
    attempt_state_remove(&attempt_table, old);
}

TEST(a_poll_from_a_newer_agent_is_read_safely)
{
    struct legacy_sync_poll poll;
    struct error error;
    json_t *json = quoted_json("{'start':'s','sequence':1,'inventory_digest':'d','novel':1,"
                               "'held':[{'token':'t','state':'novel','device':'g0'}]}");
    assert_true(legacy_sync_poll_from_json(&poll, json, &error));
    assert_int_equal(poll.held[0].state, PHASE_RUNNING);
    free(poll.held);
    json_decref(json);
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
    json_t *devices = merge_views(views);
    struct buffer found = {0};
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        struct strings apis = {0};
        json_get_strings(json_object_get(device, "attrs"), "api", &apis);
        char *joined = strings_join(&apis, "+");
        buffer_separate(&found, "; ");
        buffer_printf(&found, "%s %s", json_get_text(device, "key"), joined);
        free(joined);
        strings_free(&apis);
    }
    check_and_free(buffer_take(&found), expected);
    json_decref(devices);
    json_decref(views);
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
    json_t *devices = merge_views(views);
    check_json(json_object_get(json_array_get(devices, 0), "attrs"),
               "{'api':['cuda','opencl'],'uuid':'a','memory':2,'fp64':true}");
    json_decref(devices);
    json_decref(views);
}

TEST(a_processor_or_a_simulator_is_never_a_gpu)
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_attempt_is_launched_finished_and_dropped_once_each),
        cmocka_unit_test(an_unwanted_attempt_is_stopped_or_never_launched),
        cmocka_unit_test(a_reply_starts_what_is_missing_and_ends_what_it_leaves_out),
        cmocka_unit_test(a_poll_from_a_newer_agent_is_read_safely),
        cmocka_unit_test(views_merge_by_uuid_or_else_by_address_and_model),
        cmocka_unit_test(views_that_differ_or_are_ambiguous_stay_apart),
        cmocka_unit_test(the_earlier_view_wins_and_the_later_fills_in),
        cmocka_unit_test(a_processor_or_a_simulator_is_never_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
