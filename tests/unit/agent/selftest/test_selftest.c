/* Tests the self-test's verdicts, on a fake device that runs the reference implementations. */
#include "agent/selftest/session.h"
#include "common/util/text.h"
#include "tests/unit/check.h"

static struct {
    const struct workload *workload;
    bool is_other_endian;
    size_t group_limit;
    int stuck_bit; /* what the lowest bit of word 5 always reads as, or -1 */
} device;

static bool find_kernel(const struct session *session, const char *name, struct kernel *kernel,
                        struct error *error)
{
    (void)session, (void)name, (void)error;
    kernel->group_limit = device.group_limit;
    return true;
}

static bool allocate(const struct session *session, size_t size, union device_memory *memory,
                     struct error *error)
{
    (void)session, (void)error;
    memory->object = mem_alloc(size);
    return true;
}

static void release(const struct session *session, union device_memory memory)
{
    (void)session;
    free(memory.object);
}

static bool write_memory(const struct session *session, union device_memory to, const void *from,
                         size_t size, struct error *error)
{
    (void)session, (void)error;
    memcpy(to.object, from, size);
    return true;
}

static bool read_memory(const struct session *session, void *to, union device_memory from,
                        size_t size, struct error *error)
{
    (void)session, (void)error;
    uint32_t *words = memcpy(to, from.object, size);
    if (device.stuck_bit >= 0)
        words[5] = (words[5] & ~1U) | (uint32_t)device.stuck_bit;
    return true;
}

static bool launch_kernel(const struct session *session, const struct launch *launch,
                          struct error *error)
{
    (void)session, (void)error;
    const struct workload *workload = device.workload;
    if (!workload) {
        reference_invert(launch->in.object, launch->out.object, launch->count);
        return true;
    }
    struct values in = {workload->in.type, workload->in.count, launch->in.object};
    struct values out = {workload->out.type, workload->out.count, launch->out.object};
    if (device.is_other_endian)
        values_swap_bytes(&in);
    workload->reference(in.data, out.data, launch->count);
    if (device.is_other_endian)
        values_swap_bytes(&out);
    return true;
}

static const struct runner RUNNER = {
    .find_kernel = find_kernel,
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .launch = launch_kernel,
};

static struct session fresh_session(void)
{
    memset(&device, 0, sizeof(device));
    device.stuck_bit = -1;
    return (struct session){&RUNNER};
}

static const struct workload *workload_named(const char *name)
{
    const struct workload *workload = WORKLOADS;
    while (workload->name && !text_equal(workload->name, name))
        workload++;
    assert_non_null(workload->name);
    return workload;
}

/* Returns the error for an output that is correct except for one element with these bits. */
static struct error corrupt(const char *name, size_t element, uint64_t bits)
{
    const struct workload *workload = workload_named(name);
    struct error error = {ERROR_NONE};
    struct values in = workload_input(workload, 1);
    struct values out = workload_answer(workload, &in);
    values_set(&out, element, bits);
    bool passed = workload_check_output(workload, &in, &out, &error);
    assert_int_equal(passed, error.code == ERROR_NONE);
    free(in.data);
    free(out.data);
    return error;
}

TEST(this_host_gives_the_known_answers)
{
    struct error error;
    assert_true(workload_test_host(&CANARY_WORKLOAD, &error));
    for (const struct workload *workload = WORKLOADS; workload->name; workload++) {
        if (!workload_test_host(workload, &error))
            fail_msg("%s: %s", workload->name, error.message);
    }
}

TEST(a_host_that_computes_something_else_fails)
{
    struct error error;
    struct workload workload = *workload_named("round_trip_32");
    workload.known.digest++;
    assert_false(workload_test_host(&workload, &error));
    check_contains(error.message, "the digest of the 4000 values is 0x");
    workload.reference = reference_invert;
    assert_false(workload_test_host(&workload, &error));
    check_contains(error.message, "element 3999 is 0x");
}

TEST(the_other_byte_order_passes_only_where_it_is_declared)
{
    struct session session = fresh_session();
    struct error error;
    device.is_other_endian = true;
    for (device.workload = WORKLOADS; device.workload->name; device.workload++) {
        session.swaps_bytes = true;
        assert_true(session_test_workload(&session, device.workload, 1, &error));
        session.swaps_bytes = false;
        assert_false(session_test_workload(&session, device.workload, 1, &error));
        check_contains(error.message, "in the wrong order");
    }
}

TEST(any_nan_will_do_but_it_must_be_one)
{
    assert_int_equal(corrupt("reduction_nan", 0, 0xffffffff).code, ERROR_NONE);
    assert_string_equal(corrupt("reduction_nan", 0, 0x3f800000).message,
                        "1 of 32 values are wrong; element 0 is 1 (0x3f800000) and should be nan "
                        "(0x7fc00000)");
    check_contains(corrupt("reduction_nan", 2, 0x7fc00000).message, "element 2 is nan");
}

TEST(a_generator_is_checked_against_its_range_and_its_known_answers)
{
    assert_string_equal(corrupt("random_range", 99, 0x3f800000).message,
                        "element 99 is 1 and should be in [0, 1)");
    assert_string_equal(corrupt("random_range", 99, 0x7fc00000).message,
                        "element 99 is nan and should be in [0, 1)");
    assert_string_equal(
        corrupt("random_values", 8, 0).message,
        "a known answer of Philox is wrong: element 8 is 0x00000000 and should be 0xd16cfe09");
}

TEST(a_bit_that_is_stuck_either_way_fails_the_memory_test)
{
    struct session session = fresh_session();
    struct error error;
    assert_true(session_test_memory(&session, 1, &error));
    for (device.stuck_bit = 0; device.stuck_bit < 2; device.stuck_bit++) {
        assert_false(session_test_memory(&session, 1, &error));
        check_contains(error.message, "1 of 16384 values are wrong; element 5 is");
    }
}

TEST(a_group_is_the_largest_power_of_two_that_fits)
{
    static const uint32_t cases[][3] = {
        /* the limit, the size of a group, how many cover 1000 items */
        {1024, 256, 4}, {256, 256, 4}, {255, 128, 8}, {3, 2, 500}, {1, 1, 1000}, {0, 1, 1000},
    };
    struct session session = fresh_session();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct launch launch;
        struct error error;
        device.group_limit = cases[i][0];
        assert_true(session_prepare_launch(&session, "invert", 1000, 0, &launch, &error));
        assert_int_equal(launch.group_size, cases[i][1]);
        assert_int_equal(launch.groups, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(this_host_gives_the_known_answers),
        cmocka_unit_test(a_host_that_computes_something_else_fails),
        cmocka_unit_test(the_other_byte_order_passes_only_where_it_is_declared),
        cmocka_unit_test(any_nan_will_do_but_it_must_be_one),
        cmocka_unit_test(a_generator_is_checked_against_its_range_and_its_known_answers),
        cmocka_unit_test(a_bit_that_is_stuck_either_way_fails_the_memory_test),
        cmocka_unit_test(a_group_is_the_largest_power_of_two_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
