/* Selectors and the versions that they compare. */
#include "common/jobfile/selector.h"
#include "common/protocol/version.h"
#include "tests/unit/check.h"

static const char CARD[] =
    "{'id':3,'host':'Lab-1','type':'gpu','api':['cuda','opencl'],'vendor':'nvidia',"
    "'model':'NVIDIA T4','arch':'sm_75','memory':16106127360,'fp64':true,'driver':'550.54.15',"
    "'cc':'8.10','pci':'0000:3b:00.0','rack':'1.10'}";
static const char HOST[] = "{'id':1,'host':'lab-1','type':'host','os':'linux'}";

static void expect(const char *device, const char *text, bool wanted)
{
    struct selector selector;
    struct error error;
    json_t *attrs = quoted_json(device);
    if (!selector_parse(&selector, text, &error))
        fail_msg("%s", error.message);
    if (selector_matches_json(&selector, attrs) != wanted)
        fail_msg("%s should %smatch", text, wanted ? "" : "not ");
    selector_free(&selector);
    json_decref(attrs);
}

TEST(all_terms_must_hold)
{
    expect(CARD, "vendor=nvidia,fp64=true,id=3,pci=0000:3B:00.0", true);
    expect(CARD, "vendor=nvidia,fp64=false", false);
    expect(CARD, "vendor=nvid", false);
    expect(CARD, "vendor!=amd", true);
    expect(CARD, "vendor!=nvidia", false);
}

TEST(a_bar_gives_alternatives)
{
    expect(CARD, "vendor=amd|nvidia", true);
    expect(CARD, "vendor=amd|intel", false);
    expect(CARD, "vendor!=amd|nvidia", false);
    expect(CARD, "vendor!=amd|intel", true);
    expect(CARD, "model~a100|t4", true);
    expect(CARD, "model~a100|h100", false);
}

TEST(case_and_spaces_do_not_matter)
{
    struct selector selector;
    struct error error;
    expect(CARD, " Model = nvidia t4 ,\tHOST=lab-1 ", true);
    assert_true(selector_parse(&selector, " Vendor = AMD | Intel , memory >= 2G ", &error));
    assert_string_equal(selector.text, "vendor=amd|intel,memory>=2g");
    selector_free(&selector);
}

TEST(sizes_take_binary_and_decimal_units)
{
    expect(CARD, "memory>=16G", false);
    expect(CARD, "memory>=16GB", true);
    expect(CARD, "memory=15 GiB", true);
    expect(CARD, "memory<=15G", true);
    expect(CARD, "memory<15G", false);
    expect(CARD, "memory>15G", false);
    expect(CARD, "memory>900M", true);
}

TEST(versions_compare_part_by_part)
{
    expect(CARD, "cc>8.9", true);
    expect(CARD, "cc=8.1", false);
    expect(CARD, "cc=8.10.0", true);
    expect(CARD, "driver>=550,driver<550.100", true);
    expect(CARD, "arch>=sm_70,arch<sm_100", true);
    expect(CARD, "arch>=gfx9", false);
    expect(CARD, "arch<gfx90", false);
}

TEST(on_a_list_equal_means_has)
{
    expect(CARD, "api=cuda,api=opencl", true);
    expect(CARD, "api=hip", false);
    expect(CARD, "api!=hip", true);
    expect(CARD, "api!=cuda", false);
}

TEST(an_unknown_value_matches_no_comparison)
{
    static const char *const terms[] = {"cuda=12", "cuda!=12", "cuda<12", "cuda>=0", "cuda~1"};
    for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
        expect(CARD, terms[i], false);
    expect(CARD, "shelf!=a", false);
}

TEST(labels_are_text)
{
    expect(CARD, "rack=1.10", true);
    expect(CARD, "rack=1.010", false);
    expect(CARD, "rack>1.9", true);
}

TEST(labels_that_are_sizes_are_ordered_as_sizes)
{
    const char *device = "{'type':'gpu','disk':'500G','bytes':'2048','rack':'a7'}";
    expect(device, "disk>=1T", false);
    expect(device, "disk<1T,disk>=1000M,disk>500GB,disk<=0.5TiB,disk>1000", true);
    expect(device, "bytes>1K,bytes<1M", true);
    expect(device, "rack>1G", false);
    expect(device, "rack<9G", false);
}

TEST(only_type_or_id_selects_a_host)
{
    expect(HOST, "os=linux", false);
    expect(HOST, "host=lab-1", false);
    expect(HOST, "os=linux,type=host", true);
    expect(HOST, "type!=gpu", true);
    expect(HOST, "id=1", true);
}

TEST(a_comma_in_brackets_belongs_to_the_value)
{
    const char *device = "{'type':'cpu','model':'llvmpipe (LLVM 15.0.6, 256 bits)'}";
    expect(device, "model=llvmpipe (LLVM 15.0.6, 256 bits),type=cpu", true);
    expect(device, "model~(llvm,type=cpu", true);
}

TEST(a_bad_selector_names_its_fault)
{
    static const char *const cases[][2] = {
        {"", "a term is empty"},
        {"vendor=amd,", "a term is empty"},
        {"nvidia", "bad selector 'nvidia': 'nvidia' has no operator; write it like vendor=nvidia"},
        {"vendor!amd", "has no operator"},
        {"=amd", "does not start with an attribute's name"},
        {"vendor=", "vendor lacks a value"},
        {"vendor=amd|", "vendor lacks a value"},
        {"vendor==amd", "vendor has an unknown operator"},
        {"memory=>2G", "memory has an unknown operator"},
        {"vendor=amd api=hip", "holds a second operator; join terms with commas"},
        {"type=gpus", "type is never 'gpus'; use gpu, accelerator, cpu, emulated or host"},
        {"fp64=yes", "use true or false"},
        {"api>cuda", "api has no order"},
        {"id=three", "id is a number, not 'three'"},
        {"memory>=lots", "'lots' is not a size"},
        {"driver>new", "'new' is no number or version"},
    };
    struct selector selector;
    struct error error;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_false(selector_parse(&selector, cases[i][0], &error));
        assert_int_equal(error.code, ERROR_INVALID);
        check_contains(error.message, cases[i][1]);
    }
    char *long_one = mem_printf("model=%5000s", "a");
    assert_false(selector_parse(&selector, long_one, &error));
    check_contains(error.message, "longer than 4096 bytes");
    free(long_one);
}

TEST(versions_ignore_the_words_around_their_numbers)
{
    static const struct {
        const char *actual, *wanted;
        int order;
    } cases[] = {
        {"8.10", "8.9", 1},       {"8", "8.0.0", 0},           {"8", "8.0.1", -1},
        {"3.1+debian", "3.1", 0}, {"Oclgrind 21.10", "21", 1}, {"SM_90", "sm_100", -1},
        {"535.05", "535.5", 0},
    };
    int order = 0;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(version_compare(cases[i].actual, cases[i].wanted, &order));
        assert_int_equal(order, cases[i].order);
    }
    assert_false(version_compare("unknown", "1", &order));
    assert_false(version_compare("sm_90", "gfx90", &order));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_terms_must_hold),
        cmocka_unit_test(a_bar_gives_alternatives),
        cmocka_unit_test(case_and_spaces_do_not_matter),
        cmocka_unit_test(sizes_take_binary_and_decimal_units),
        cmocka_unit_test(versions_compare_part_by_part),
        cmocka_unit_test(on_a_list_equal_means_has),
        cmocka_unit_test(an_unknown_value_matches_no_comparison),
        cmocka_unit_test(labels_are_text),
        cmocka_unit_test(labels_that_are_sizes_are_ordered_as_sizes),
        cmocka_unit_test(only_type_or_id_selects_a_host),
        cmocka_unit_test(a_comma_in_brackets_belongs_to_the_value),
        cmocka_unit_test(a_bad_selector_names_its_fault),
        cmocka_unit_test(versions_ignore_the_words_around_their_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
