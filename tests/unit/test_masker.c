/* Secrets in a stream, wherever it is cut. */
#include "agent/run/masker.h"
#include "tests/unit/check.h"

#define KEY "'-----BEGIN KEY-----\\nfirst/line+\\n}\\n  second=line\\r\\n-----END KEY-----\\n'"

static struct masker *open_masker(const char *secrets, enum masker_mode mode)
{
    json_t *json = quoted_json(secrets);
    struct masker *masker = masker_open(json, mode);
    json_decref(json);
    return masker;
}

/* In three pieces, at every pair of places. */
static void expect(const char *secrets, enum masker_mode mode, const char *text, const char *masked)
{
    struct masker *masker = open_masker(secrets, mode);
    size_t length = strlen(text);
    for (size_t first = 0; first <= length; first++) {
        for (size_t second = first; second <= length; second++) {
            struct buffer out = {0};
            masker_write(masker, text, first, &out);
            masker_write(masker, text + first, second - first, &out);
            masker_write(masker, text + second, length - second, &out);
            masker_finish(masker, &out);
            check_taken(buffer_take(&out), masked);
        }
    }
    masker_close(masker);
}

TEST(a_secret_is_masked_at_every_split_point)
{
    const char *one = "{'A':'hunter2'}";
    expect(one, MASKER_PLAIN, "hunter2", "***");
    expect(one, MASKER_PLAIN, "a hunter2, hunter2hunter2.", "a ***, ******.");
    expect(one, MASKER_PLAIN, "hunhunter2 hunter hunte", "hun*** hunter hunte");
    expect("{'A':' padded\\n','B':'','C':7}", MASKER_PLAIN, "[padded]\n", "[***]\n");
}

TEST(secrets_that_overlap_leave_nothing_of_either)
{
    expect("{'A':'abcd','B':'cdef'}", MASKER_PLAIN, "<abcdef> <abcde>", "<***> <***e>");
    expect("{'A':'abcd','B':'xyz\\nabcd','C':'abcd'}", MASKER_PLAIN, "<abcd> xyz", "<***> ***");
    expect("{'A':'abc','B':'abcdef','C':'de'}", MASKER_PLAIN, "abcdef abcdx", "*** ***dx");
    expect("{'A':'abab'}", MASKER_PLAIN, "xabababay", "x***ay");
    expect("{'A':'**x'}", MASKER_PLAIN, "**xx", "***x");
}

TEST(a_value_of_several_lines_is_masked_whole_and_line_by_line)
{
    expect("{'K':" KEY "}", MASKER_PLAIN,
           "<-----BEGIN KEY-----\nfirst/line+\n}\n  second=line\r\n-----END KEY-----\n>",
           "<***\n>");
    expect("{'K':" KEY "}", MASKER_PLAIN, "1 first/line+\r\n2 }\r\n3 second=line",
           "1 ***\r\n2 }\r\n3 ***");
    expect("{'K':" KEY "}", MASKER_PLAIN, "-----BEGIN KEY-----\nfirst/line+\nother",
           "***\n***\nother");
}

TEST(xml_may_spell_any_character_as_a_reference)
{
    const char *secrets = "{'A':'<a&b\\u00e9\\u0022>','B':'x&amp;y'}";
    expect(secrets, MASKER_XML, "(&lt;a&amp;b\xc3\xa9&quot;&gt;)", "(***)");
    expect(secrets, MASKER_XML, "(&#60;&#x61;&#38;b&#xE9;\">)", "(***)");
    expect(secrets, MASKER_XML, "<![CDATA[<a&b\xc3\xa9\"> x&amp;y]]>", "<![CDATA[*** ***]]>");
    expect(secrets, MASKER_XML, "x&amp;amp;y &lt;b &#0; &#x110000; & &am",
           "*** &lt;b &#0; &#x110000; & &am");
    expect(secrets, MASKER_PLAIN, "&lt;a&amp;b", "&lt;a&amp;b");
}

TEST(a_secret_is_masked_with_the_escapes_of_other_languages)
{
    const char *secrets = "{'A':'<a\\u0022\\u00e9\\\\z'}";
    expect(secrets, MASKER_PLAIN, "(<a\\\"\\xC3\\xA9\\\\z)", "(***)");
    expect(secrets, MASKER_PLAIN, "(\\u003ca\\\"\xc3\xa9\\\\z)", "(***)");
    expect(secrets, MASKER_XML, "(&lt;a\\&quot;\\u00e9\\\\z)", "(***)");
    expect("{'A':'a\\u001bz'}", MASKER_PLAIN, "a\\x1bz a\\u001bz a\\x1Bz", "*** *** ***");
}

TEST(only_what_may_start_a_secret_is_held_back)
{
    struct masker *masker = open_masker("{'A':'hunter2'}", MASKER_PLAIN);
    struct buffer out = {0};
    assert_false(masker_write(masker, "no newline yet: hun", 19, &out));
    assert_string_equal(out.data, "no newline yet: ");
    assert_false(masker_write(masker, "g\0h", 3, &out));
    assert_int_equal(out.length, 21);
    assert_memory_equal(out.data + 16, "hung\0", 5);
    assert_true(masker_write(masker, "unter2", 6, &out));
    assert_string_equal(out.data + 21, "***");
    buffer_free(&out);
    masker_close(masker);
    assert_null(open_masker("{}", MASKER_PLAIN));
}

TEST(what_a_cut_leaves_of_a_secret_is_masked)
{
    static const char *const cases[][2] = {
        {"x hunter2-ab", "x ***"},
        {"x hunte\n[...]\n2-abc y hunter2-abc", "x ***\n[...]\n*** y ***"},
        {"assert 'hunt...-abc' == 1", "assert '***...***' == 1"},
        {"-abc, a hunter... hun...abc.", "-abc, a ***... hun...abc."},
    };
    struct masker *masker = open_masker("{'A':'hunter2-abc'}", MASKER_PLAIN);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char *text = mem_strdup(cases[i][0]);
        masker_clean_shortened(masker, &text, true);
        check_taken(text, cases[i][1]);
    }
    char *name = mem_strdup("test_hunt");
    masker_clean_shortened(masker, &name, false);
    check_taken(name, "test_hunt");
    masker_close(masker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_masked_at_every_split_point),
        cmocka_unit_test(secrets_that_overlap_leave_nothing_of_either),
        cmocka_unit_test(a_value_of_several_lines_is_masked_whole_and_line_by_line),
        cmocka_unit_test(xml_may_spell_any_character_as_a_reference),
        cmocka_unit_test(a_secret_is_masked_with_the_escapes_of_other_languages),
        cmocka_unit_test(only_what_may_start_a_secret_is_held_back),
        cmocka_unit_test(what_a_cut_leaves_of_a_secret_is_masked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
