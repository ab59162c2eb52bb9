/* Tests the search for the "fails only on" condition. */
#include "common/jobfile/selector.h"
#include "server/analysis/only_on.h"
#include "tests/unit/check.h"

static void add_set(struct buffer *out, const json_t *terms)
{
    for (size_t i = 0; i < json_array_size(terms); i++) {
        const json_t *term = json_array_get(terms, i);
        buffer_printf(out, "%s%s%s%s", i ? "," : "", json_get_text(term, "key"),
                      json_get_text_or(term, "op", "="), json_get_text(term, "value"));
    }
}

/* Checks that the set, used as a selector, matches all failing and no passing devices. */
static void check_set(const json_t *terms, const json_t *failing, const json_t *passing)
{
    struct buffer text = {0};
    struct selector selector;
    struct error error;
    add_set(&text, terms);
    assert_true(selector_parse(&selector, buffer_text(&text), &error));
    for (size_t i = 0; i < json_array_size(failing); i++)
        assert_true(selector_matches_json(&selector, json_array_get(failing, i)));
    for (size_t i = 0; i < json_array_size(passing); i++)
        assert_false(selector_matches_json(&selector, json_array_get(passing, i)));
    selector_free(&selector);
    buffer_free(&text);
}

/* Returns "set; set -> id of the deciding device". Takes ownership of the arrays. */
static char *explain(json_t *failing, json_t *passing, json_t *others, const char *hint)
{
    struct buffer out = {0};
    json_t *answer = only_on(failing, passing, others, hint);
    const json_t *alternatives = json_object_get(answer, "or_only_on");
    for (size_t i = 0; answer && i <= json_array_size(alternatives); i++) {
        const json_t *terms =
            i ? json_array_get(alternatives, i - 1) : json_object_get(answer, "only_on");
        check_set(terms, failing, passing);
        buffer_separate(&out, "; ");
        add_set(&out, terms);
    }
    const json_t *deciding_device = json_object_get(answer, "settled_by");
    if (deciding_device)
        buffer_printf(&out, " -> %d", (int)json_get_int(deciding_device, "id"));
    json_decref(answer);
    json_decref(failing);
    json_decref(passing);
    json_decref(others);
    return buffer_take(&out);
}

static void expect(const char *failing, const char *passing, const char *others,
                   const char *expected)
{
    check_and_free(explain(quoted_json(failing), quoted_json(passing), quoted_json(others), NULL),
                   expected);
}

static void expect_with_hint(const char *failing, const char *passing, const char *hint,
                             const char *expected)
{
    check_and_free(explain(quoted_json(failing), quoted_json(passing), NULL, hint), expected);
}

#define S390X                                                                                      \
    "{'id':1,'host':'z','endian':'big','cpu':'s390x','os':'linux','platform':'linux-s390x'}"
#define X86                                                                                        \
    "{'id':2,'host':'x','endian':'little','cpu':'x86_64','os':'linux','platform':'linux-x86_64'}"
#define ARM                                                                                        \
    "{'id':3,'host':'a','endian':'little','cpu':'aarch64','os':'linux','platform':'linux-aarch64'" \
    "}"
#define POWER                                                                                      \
    "{'id':4,'host':'p','endian':'big','cpu':'ppc64','os':'linux','platform':'linux-ppc64'}"

TEST(byte_order_is_ranked_first_and_a_device_settles_it)
{
    expect("[" S390X "]", "[" X86 "]", "[" ARM "]", "endian=big; cpu=s390x; host=z; id=1");
    expect("[" S390X "]", "[" X86 "]", "[" ARM "," POWER "]",
           "endian=big; cpu=s390x; host=z; id=1 -> 4");
    expect("[" S390X "," POWER "]", "[" X86 "," ARM "]", "[]", "endian=big");
}

TEST(the_answer_has_the_counts_of_distinct_devices)
{
    json_t *failing = quoted_json("[" S390X "," POWER "," S390X "]"),
           *passing = quoted_json("[" X86 "]");
    json_t *answer = only_on(failing, passing, NULL, NULL);
    check_json(answer,
               "{'only_on':[{'key':'endian','value':'big'}],'devices':{'failing':2,'passing':1}}");
    json_decref(answer);
    json_decref(failing);
    json_decref(passing);
}

TEST(no_condition_is_found_without_a_clean_pass)
{
    expect("[" S390X "]", "[]", "[" X86 "]", "");
    expect("[]", "[" X86 "]", "[]", "");
    expect("[" S390X "]", "[" X86 "," S390X "]", "[]", "");
}

TEST(one_card_is_named_once)
{
    expect("[{'id':1,'uuid':'GPU-a','pci':'0000:01:00.0','model':'T4'}]",
           "[{'id':2,'uuid':'GPU-b','pci':'0000:02:00.0','model':'T4'}]", "[]", "id=1");
    expect("[{'id':1,'model':'T4'},{'id':3,'model':'T4'}]", "[{'id':2,'model':'T4'}]", "[]",
           "id=1|3");
}

TEST(a_card_under_another_driver_is_another_device)
{
    expect("[{'id':1,'driver':'560.1','cuda':'12.6'}]", "[{'id':1,'driver':'550.2','cuda':'12.4'}]",
           "[]", "driver=560.1");
}

TEST(terms_are_joined_where_one_is_not_enough)
{
    expect("[{'id':1,'arch':'sm_80','driver':'535'},{'id':2,'arch':'sm_80','driver':'535'}]",
           "[{'id':3,'arch':'sm_80','driver':'550'},{'id':4,'arch':'sm_70','driver':'535'}]", "[]",
           "arch=sm_80,driver=535");
}

TEST(versions_and_sizes_have_thresholds)
{
    expect("[{'cc':'7.0'},{'cc':'8.9'}]", "[{'cc':'8.10'},{'cc':'9.0'}]", "[]", "cc<8.10");
    expect("[{'cc':'9.0'},{'cc':'10.0'}]", "[{'cc':'8.9'}]", "[]", "cc>=9.0");
    expect("[{'cc':'8.0'},{'cc':'8.6'}]", "[{'cc':'7.5'},{'cc':'9.0'}]", "[]",
           "cc=8.0|8.6; cc>=8.0,cc<9.0");
    expect("[{'memory':8000000000},{'memory':16106127360}]", "[{'memory':25000000000}]", "[]",
           "memory<16G");
}

#define MESA "{'vendor':'mesa','memory':2000000000,'fp64':false,'opencl_work_group':1024}"
#define OCLGRIND "{'vendor':'oclgrind','memory':1000000,'fp64':true,'opencl_work_group':1024}"
#define POCL "{'vendor':'pocl','memory':20000000000,'fp64':true,'opencl_work_group':4096}"

TEST(a_size_is_a_coincidence_unless_the_hint_names_it)
{
    const char *both = "[" MESA "," OCLGRIND "]";
    expect_with_hint(both, "[" POCL "]", NULL, "vendor=mesa|oclgrind");
    expect_with_hint(both, "[" POCL "]", "opencl_work_group", "opencl_work_group=1024");
    expect_with_hint(both, "[" POCL "]", "memory", "memory<16G");
}

TEST(a_hint_comes_first_where_it_fits)
{
    expect_with_hint("[" MESA "]", "[" POCL "," OCLGRIND "]", "fp64", "fp64=false; vendor=mesa");
    expect_with_hint("[" OCLGRIND "]", "[" POCL "," MESA "]", "fp64", "vendor=oclgrind");
    expect_with_hint("[" MESA "]", "[" POCL "]", "memory", "memory<16G; vendor=mesa; fp64=false");
}

TEST(equality_comes_before_a_threshold)
{
    expect("[{'rack':'b','cc':'7.0'},{'rack':'b','cc':'7.5'}]", "[{'rack':'a','cc':'8.0'}]", "[]",
           "rack=b; cc<8.0");
}

TEST(drivers_of_different_vendors_have_no_order)
{
    expect("[{'vendor':'amd','driver':'6.2'},{'vendor':'intel','driver':'24.1'}]",
           "[{'vendor':'nvidia','driver':'550'}]", "[]", "vendor=amd|intel; driver=24.1|6.2");
    expect("[{'vendor':'amd','opencl_driver':'6.2'},{'vendor':'intel','opencl_driver':'24.1'}]",
           "[{'vendor':'nvidia','opencl_driver':'550'}]", "[]",
           "vendor=amd|intel; opencl_driver=24.1|6.2");
}

TEST(a_list_may_have_or_lack_a_value)
{
    expect("[{'api':['cuda','opencl']}]", "[{'api':['opencl']}]", "[]", "api=cuda");
    expect("[{'api':['opencl']},{'api':['metal']}]", "[{'api':['cuda','opencl']}]", "[]",
           "api!=cuda");
}

TEST(an_unknown_value_matches_nothing)
{
    expect("[{'arch':'sm_80'},{}]", "[{'arch':'sm_90'}]", "[]", "");
    expect("[{'arch':'sm_80'}]", "[{}]", "[]", "arch=sm_80");
}

TEST(a_pair_of_terms_is_found_among_thousands_of_devices)
{
    json_t *failing = json_array(), *passing = json_array();
    for (int i = 0; i < 6000; i++) {
        json_t *attrs =
            json_pack("{s:i, s:o, s:o, s:o, s:o}", "id", i + 1, "host", json_sprintf("h%d", i / 8),
                      "arch", json_sprintf("sm_%d", 70 + i % 5), "driver",
                      json_sprintf("%d.1", 500 + i % 7), "rack", json_sprintf("r%d", i % 11));
        json_array_append_new(i % 5 == 2 && i % 7 < 3 ? failing : passing, attrs);
    }
    check_and_free(explain(failing, passing, NULL, NULL), "arch=sm_72,driver<503.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(byte_order_is_ranked_first_and_a_device_settles_it),
        cmocka_unit_test(the_answer_has_the_counts_of_distinct_devices),
        cmocka_unit_test(no_condition_is_found_without_a_clean_pass),
        cmocka_unit_test(one_card_is_named_once),
        cmocka_unit_test(a_card_under_another_driver_is_another_device),
        cmocka_unit_test(terms_are_joined_where_one_is_not_enough),
        cmocka_unit_test(versions_and_sizes_have_thresholds),
        cmocka_unit_test(a_size_is_a_coincidence_unless_the_hint_names_it),
        cmocka_unit_test(a_hint_comes_first_where_it_fits),
        cmocka_unit_test(equality_comes_before_a_threshold),
        cmocka_unit_test(drivers_of_different_vendors_have_no_order),
        cmocka_unit_test(a_list_may_have_or_lack_a_value),
        cmocka_unit_test(an_unknown_value_matches_nothing),
        cmocka_unit_test(a_pair_of_terms_is_found_among_thousands_of_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
