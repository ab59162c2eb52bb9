/* Tests the parsing of command lines and of the configuration files that share their fields. */
#include "common/config/options.h"
#include "common/util/units.h"
#include "tests/unit/check.h"

struct settings {
    char *name;
    char *token_file;
    int64_t slots;
    int64_t timeout;
    bool verbose;
    struct strings reports;
    json_t *labels;

    struct arguments arguments;
    struct error error;
};

#define AT(member) .offset = offsetof(struct settings, member)
static const struct field FIELDS[] = {
    {"name", FIELD_TEXT, AT(name), .letter = 'n'},
    {"token_file", FIELD_PATH, AT(token_file)},
    {"slots", FIELD_INT, AT(slots), .min = 0, .max = 8},
    {"timeout", FIELD_DURATION, AT(timeout)},
    {"verbose", FIELD_FLAG, AT(verbose), .letter = 'v'},
    {"reports", FIELD_LIST, AT(reports), .flag = "report"},
    {"labels", FIELD_PAIRS, AT(labels), .flag = "label"},
    {0},
};
static const struct command_syntax SYNTAX = {"tool go", "RUN", "", FIELDS, true, true};

static enum options_result parse(struct settings *settings, const char *line)
{
    struct strings argv = {0};
    strings_add(&argv, "go");
    strings_split(&argv, line, ' ');
    *settings = (struct settings){0};
    enum options_result result = options_parse(&SYNTAX, (int)argv.count, argv.items, settings,
                                               &settings->arguments, &settings->error);
    strings_free(&argv);
    return result;
}

static void free_settings(struct settings *settings)
{
    fields_free(FIELDS, settings);
    arguments_free(&settings->arguments);
}

static void expect_error(const char *line, const char *message)
{
    struct settings settings;
    assert_int_equal(parse(&settings, line), OPTIONS_INVALID);
    check_contains(settings.error.message, message);
    free_settings(&settings);
}

TEST(flags_mix_with_positional_arguments_and_lists_accumulate)
{
    struct settings settings;
    assert_int_equal(parse(&settings, "12 --name a -vn b --timeout=90 --report x --report y 13 "
                                      "--label k=v=w --label e= --token-file t --json"),
                     OPTIONS_PROCEED);
    assert_string_equal(settings.name, "b");
    assert_string_equal(settings.token_file, "t");
    assert_int_equal(settings.timeout, 90 * SECOND);
    assert_true(settings.verbose && settings.arguments.json);
    assert_false(settings.arguments.has_command);
    check_and_free(strings_join(&settings.reports, ","), "x,y");
    check_and_free(strings_join(&settings.arguments.positional, ","), "12,13");
    check_json(settings.labels, "{'k':'v=w','e':''}");
    assert_false(options_expect_positional(&SYNTAX, &settings.arguments, 1, &settings.error));
    assert_string_equal(settings.error.message, "unexpected argument '13'; use 'tool go RUN'");
    free_settings(&settings);
}

TEST(what_follows_two_dashes_is_unchanged)
{
    struct settings settings;
    assert_int_equal(parse(&settings, "-v -- pytest --help --json  -- -v"), OPTIONS_PROCEED);
    assert_true(settings.arguments.has_command);
    assert_false(settings.arguments.json);
    check_and_free(strings_join(&settings.arguments.command, ","), "pytest,--help,--json,,--,-v");
    free_settings(&settings);
}

TEST(a_bad_flag_names_the_remedy)
{
    expect_error("--timout 1", "unknown flag --timout; did you mean --timeout?");
    expect_error("--tim 1", "unknown flag --tim;");
    expect_error("--zzzzzz=1", "unknown flag --zzzzzz; see 'tool go --help'");
    expect_error("-x", "unknown flag -x; see 'tool go --help'");
    expect_error("--name", "--name needs a value");
    expect_error("--name=", "--name: the value is empty");
    expect_error("--verbose=no", "--verbose takes no value");
    expect_error("--slots 9", "--slots: 9 is out of range; give 0 to 8");
    expect_error("--label k", "--label: 'k' is not a pair; write KEY=VALUE");
    expect_error("--label k=\xff", "--label: 'k' is not UTF-8 text");
}

TEST(flags_override_the_file_and_its_paths_are_relative_to_it)
{
    struct settings settings;
    scratch_write("etc/tool.yml", "name: file\nslots: 2\ntoken_file: t\nlabels: {a: 1, b: 1}\n");
    assert_int_equal(parse(&settings, "--name flag --label b=2 --config etc/tool.yml"),
                     OPTIONS_PROCEED);
    assert_string_equal(settings.name, "flag");
    assert_int_equal(settings.slots, 2);
    assert_string_equal(settings.token_file, "etc/t");
    check_json(settings.labels, "{'a':'1','b':'2'}");
    free_settings(&settings);
}

TEST(a_settings_file_may_be_empty_but_not_wrong_or_absent)
{
    struct settings settings;
    scratch_write("empty.yml", "# name: x\n");
    scratch_write("wrong.yml", "name: x\nslot: 2\n");
    assert_int_equal(parse(&settings, "--config empty.yml"), OPTIONS_PROCEED);
    free_settings(&settings);
    expect_error("--config wrong.yml", "wrong.yml:2: unknown key 'slot'; did you mean 'slots'?");
    expect_error("--config absent.yml", "; check --config");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_mix_with_positional_arguments_and_lists_accumulate),
        cmocka_unit_test(what_follows_two_dashes_is_unchanged),
        cmocka_unit_test(a_bad_flag_names_the_remedy),
        cmocka_unit_test_setup_teardown(flags_override_the_file_and_its_paths_are_relative_to_it,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(a_settings_file_may_be_empty_but_not_wrong_or_absent,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
