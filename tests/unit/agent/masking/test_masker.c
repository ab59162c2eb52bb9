/* Masking secrets in a stream, wherever the stream is split. */
#include <ctype.h>
#include <sodium.h>

#include "agent/masking/masker.h"
#include "common/protocol/assignment.h"
#include "tests/unit/check.h"

#define KEY "'-----BEGIN KEY-----\\nfirst/line+\\n}\\n  second=line\\r\\n-----END KEY-----\\n'"

static struct masker *open_masker(const char *secrets, enum masker_mode mode)
{
    json_t *json = quoted_json(secrets);
    struct env variables = {variables_from_json(json)};
    struct masker *masker = masker_open(&variables, mode);
    env_free(&variables);
    json_decref(json);
    return masker;
}

/* Splits the text into three pieces, at every possible pair of positions. */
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
            check_and_free(buffer_take(&out), masked);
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
    expect(secrets, MASKER_PLAIN, "test[<a\"\\xe9\\\\z]", "test[***]");
    expect(secrets, MASKER_PLAIN, "(\\<a\\\"\xc3\xa9\\\\z)", "(***)");
    expect("{'A':'a\\u20ac\\ud83d\\ude80z'}", MASKER_PLAIN, "a\\u20ac\\U0001f680z", "***");
    expect("{'A':'a\\u001bz'}", MASKER_PLAIN, "a\\x1bz a\\u001bz a\\x1Bz", "*** *** ***");
}

TEST(a_secret_is_masked_however_a_url_encodes_it)
{
    const char *secrets = "{'A':'p@ss w/rd~\\u00e9','B':'50%25+x'}";
    expect(secrets, MASKER_PLAIN, "?a=p%40ss%20w%2Frd~%C3%A9&", "?a=***&");
    expect(secrets, MASKER_PLAIN, "p%2540ss%2520w%252Frd~%25C3%25A9", "***");
    expect(secrets, MASKER_PLAIN, "p%40ss+w%2frd%7e%c3%a9", "***");
    expect(secrets, MASKER_PLAIN, "%70@ss%20w/rd~%C3%A9 %7", "*** %7");
    expect(secrets, MASKER_PLAIN, "50%25+x 50%2525%2Bx 50%+x 100%", "*** *** 50%+x 100%");
}

TEST(a_secret_is_masked_in_base64)
{
    const char *secrets = "{'A':'hunter2?>>~x','B':'abc'}";
    expect(secrets, MASKER_PLAIN, "aHVudGVyMj8+Pn54 aHVudGVyMj8-Pn54Cg==", "*** ***");
    expect(secrets, MASKER_PLAIN, "aHVudGVyMj8%2BPn54", "***");
    expect(secrets, MASKER_PLAIN, "Basic Ym90Omh1bnRlcjI/Pj5+eA==", "Basic Ym90Om***");
    expect(secrets, MASKER_PLAIN, "YWJj aHVudGVy\nMj8+Pn54", "YWJj aHVudGVy\nMj8+Pn54");
}

static unsigned next_random(unsigned *seed, unsigned limit)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % limit;
}

/* Wraps the text, masks it in random pieces, and returns the result's letters and masks. */
static char *mask_wrapped(struct masker *masker, const char *text, unsigned *seed)
{
    static const char *const breaks[] = {"\n", "\r\n", "\n    ", "\n12: ", "\n[1,0]<1>:"};
    static const int widths[] = {60, 64, 76};
    const char *line_break = breaks[next_random(seed, ARRAY_SIZE(breaks))];
    int width = widths[next_random(seed, ARRAY_SIZE(widths))];
    struct buffer wrapped = {0}, out = {0}, letters = {0};
    for (size_t at = 0; at < strlen(text); at += (size_t)width)
        buffer_printf(&wrapped, "%.*s%s", width, text + at, line_break);
    for (size_t at = 0, size; at < wrapped.length; at += size) {
        size = 1 + next_random(seed, (unsigned)(wrapped.length - at)) % 90;
        masker_write(masker, wrapped.data + at, size, &out);
    }
    masker_finish(masker, &out);
    for (const char *at = out.data; *at; at++)
        buffer_append(&letters, at, isalpha((unsigned char)*at) || *at == '*');
    buffer_free(&wrapped);
    buffer_free(&out);
    return buffer_take(&letters);
}

TEST(base64_is_masked_at_any_alignment_and_wrapping)
{
    for (unsigned round = 0, seed = 1; round < 1000; round++) {
        /* The zero bytes around the secret encode as "A". */
        char plain[400] = "", encoded[600];
        size_t before = next_random(&seed, 120), length = 8 + next_random(&seed, 200);
        for (size_t i = 0; i < length; i++)
            plain[before + i] = (char)('!' + next_random(&seed, 94));
        struct env secrets = {0};
        env_set(&secrets, "A", plain + before);
        sodium_bin2base64(encoded, sizeof(encoded), (unsigned char *)plain,
                          before + length + next_random(&seed, 5),
                          round % 2 ? sodium_base64_VARIANT_ORIGINAL
                                    : sodium_base64_VARIANT_URLSAFE_NO_PADDING);
        struct masker *masker = masker_open(&secrets, MASKER_PLAIN);
        char *left = mask_wrapped(masker, encoded, &seed);
        size_t others = 0;
        for (const char *at = left; *at; at++)
            others += *at != 'A' && *at != '*';
        check_contains(left, "***");
        assert_in_range(others, 0, 2); /* these characters also encode neighbouring bytes */
        free(left);
        masker_close(masker);
        env_free(&secrets);
    }
}

#define LOGIN                                                                                      \
    "{'user':'bot','type':'service_account','stage':'production','port':443,'pin':4711,"           \
    "'hosts':[{'value':'maple-5Hd20'}],'password':'oak7','key':'-----BEGIN "                       \
    "KEY-----\\nAb3/line+two'}"

static struct env as_secret(const char *quoted)
{
    json_t *value = quoted_json(quoted);
    char *text = json_dumps(value, JSON_INDENT(2));
    struct env secrets = {0};
    env_set(&secrets, "A", text);
    free(text);
    json_decref(value);
    return secrets;
}

TEST(the_fields_of_a_json_secret_are_masked_but_not_its_short_words)
{
    struct env secrets = as_secret(LOGIN);
    struct masker *masker = masker_open(&secrets, MASKER_PLAIN);
    char *text = mem_strdup("bot user 443 4711 maple-5Hd20 oak7 Ab3/line+two bWFwbGUtNUhkMjA=");
    masker_clean(masker, &text);
    check_and_free(text, "bot user 443 *** *** *** *** ***");
    masker_close(masker);
    env_free(&secrets);
}

TEST(a_detector_ignores_what_is_short_or_public)
{
    static const struct {
        const char *text;
        bool is_secret;
    } cases[] = {
        {"maple-5Hd20", true},          {"Ab3%2Fline%2Btwo", true},
        {"bWFwbGUtNUhkMjA", true},      {"oak7 4711 production", false},
        {"-----BEGIN KEY-----", false}, {"\"type\": \"service_account\",", false},
    };
    struct env secrets = as_secret(LOGIN), short_secret = {0};
    env_set(&short_secret, "A", "hunter2");
    struct masker *detector = masker_open_detector(&secrets);
    struct buffer out = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        bool found = masker_write(detector, cases[i].text, strlen(cases[i].text), &out);
        found |= masker_finish(detector, &out);
        assert_int_equal(found, cases[i].is_secret);
    }
    assert_null(masker_open_detector(&short_secret));
    buffer_free(&out);
    masker_close(detector);
    env_free(&secrets);
    env_free(&short_secret);
}

TEST(only_a_possible_prefix_of_a_secret_is_buffered)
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
    /* Its base64 form starts with "a", and a short line does not continue on the next. */
    assert_false(masker_write(masker, " data\n", 6, &out));
    assert_string_equal(out.data + 24, " data\n");
    buffer_free(&out);
    masker_close(masker);
    assert_null(open_masker("{}", MASKER_PLAIN));
}

TEST(a_truncated_secret_is_masked)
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
        check_and_free(text, cases[i][1]);
    }
    char *name = mem_strdup("test_hunt");
    masker_clean_shortened(masker, &name, false);
    check_and_free(name, "test_hunt");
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
        cmocka_unit_test(a_secret_is_masked_however_a_url_encodes_it),
        cmocka_unit_test(a_secret_is_masked_in_base64),
        cmocka_unit_test(base64_is_masked_at_any_alignment_and_wrapping),
        cmocka_unit_test(the_fields_of_a_json_secret_are_masked_but_not_its_short_words),
        cmocka_unit_test(a_detector_ignores_what_is_short_or_public),
        cmocka_unit_test(only_a_possible_prefix_of_a_secret_is_buffered),
        cmocka_unit_test(a_truncated_secret_is_masked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
