/* Tests the arguments and the environment that each profile gives git. It does not run git. */
#include "common/git/git_command.h"
#include "common/os/file.h"
#include "tests/unit/check.h"

static struct git_command build(struct git_call call)
{
    struct git_command command;
    struct error error;
    call.args = GIT_ARGS("fetch");
    assert_true(git_command_build(&command, &call, &error));
    return command;
}

TEST(each_profile_inherits_only_its_own_variables)
{
    static const struct {
        const char *name;
        bool agent, server;
    } cases[] = {
        {"https_proxy", true, true},       {"GIT_SSL_CAINFO", true, true},
        {"GIT_CONFIG_GLOBAL", true, true}, {"GIT_CONFIG_COUNT", false, true},
        {"GIT_EXEC_PATH", true, false},    {"GIT_DIR", false, false},
        {"GIT_TRACE", false, false},       {"GIT_ALLOW_PROTOCOL", false, false},
        {"SSH_ASKPASS", false, false},     {"CI_FARM_GIT_PASSWORD", false, false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const bool expected[] = {cases[i].agent, cases[i].server, true};
        char *variable = mem_printf("%s=inherited", cases[i].name);
        setenv(cases[i].name, "inherited", true);
        for (enum git_profile profile = 0; profile <= GIT_PROFILE_USER; profile++) {
            struct git_command command = build((struct git_call){.profile = profile});
            assert_int_equal(strings_contain(&command.env, variable), expected[profile]);
            assert_int_equal(strings_contain(&command.argv, "core.hooksPath=/dev/null"),
                             profile != GIT_PROFILE_USER);
            git_command_free(&command);
        }
        unsetenv(cases[i].name);
        free(variable);
    }
}

TEST(a_password_is_only_in_the_environment_and_only_for_its_origin)
{
    struct git_login login = {"me:hunter2\n", "https://Forge.example:8443/a/b"};
    struct git_command command = build((struct git_call){.login = &login});
    char *line = strings_join(&command.argv, " ");
    check_contains(line, "-c credential.helper= -c credential.https://forge.example:8443.helper=!");
    check_contains(line, "-c http.followRedirects=false");
    assert_null(strstr(line, "hunter2"));
    assert_true(strings_contain(&command.env, "CI_FARM_GIT_PASSWORD=hunter2"));
    free(line);
    git_command_free(&command);

    login.url = "git://forge.example/a/b";
    command = build((struct git_call){.login = &login});
    assert_null(command.password);
    git_command_free(&command);
}

TEST(a_key_is_in_a_private_file_until_the_command_is_freed)
{
    struct git_login login = {"-----BEGIN\r\nkey", "git@forge.example:a", "key"};
    struct git_command command = build((struct git_call){.login = &login});
    struct stat status;
    assert_int_equal(stat("key", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    check_and_free(scratch_read("key"), "-----BEGIN\nkey\n");
    git_command_free(&command);
    assert_false(file_exists("key"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_profile_inherits_only_its_own_variables),
        cmocka_unit_test(a_password_is_only_in_the_environment_and_only_for_its_origin),
        cmocka_unit_test_setup_teardown(a_key_is_in_a_private_file_until_the_command_is_freed,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
