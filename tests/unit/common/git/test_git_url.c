/* Tests the parsing of git addresses and the resolution of relative submodule URLs. */
#include "common/git/git_url.h"
#include "tests/unit/check.h"

TEST(an_origin_is_the_scheme_the_host_and_the_port)
{
    static const char *const cases[][2] = {
        {"https://Forge.example/a/b.git", "https://forge.example"},
        {"http://me@forge.example:8080/a", "http://forge.example:8080"},
        {"https://forge.example@other.example/a", "https://other.example"},
        {"https://other.example#@forge.example/a", "https://other.example"},
        {"https://other.example/@forge.example/a", "https://other.example"},
        {"git@forge.example:a/b@c.git", "ssh://forge.example"},
        {"ssh://git@forge.example/a", "ssh://forge.example"},
        {"git@[::1]:a", "ssh://[::1]"},
        {"/srv/a:b", ""},
        {"file:///srv/a", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        check_and_free(git_url_origin(cases[i][0]), cases[i][1]);
        assert_true(git_url_is_plain(cases[i][0]));
    }
    assert_false(git_url_is_plain("../beside"));
    assert_false(git_url_is_plain("http://a.helper=x/b"));
    assert_false(git_url_is_plain("http://*.example/b"));
    check_and_free(git_url_public("https://token@forge.example/a@b"), "https://forge.example/a@b");
    check_and_free(git_url_public("git@forge.example:a"), "git@forge.example:a");
}

TEST(a_relative_url_starts_from_the_repository_itself)
{
    static const char *const cases[][3] = {
        {"https://f.example/org/a.git", "../b.git", "https://f.example/org/b.git"},
        {"https://f.example/org/a/", "../../other/b", "https://f.example/other/b"},
        {"https://f.example/org/a", "./b", "https://f.example/org/a/b"},
        {"git@f.example:org/a", ".././../other/b", "git@f.example:other/b"},
        {"git@f.example:/a", "../b", "git@f.example:/b"},
        {"/srv/git/a", "../b", "/srv/git/b"},
        {"file:///srv/a", "../b", "file:///srv/b"},
        {"/srv/git/a", "https://f.example/b", "https://f.example/b"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        check_and_free(git_url_resolve(cases[i][0], cases[i][1]), cases[i][2]);
    assert_null(git_url_resolve("https://f.example/a", "../../other.example/b"));
    assert_null(git_url_resolve("me@[f:a", "./b]:/c"));
    assert_null(git_url_resolve("f.example:a", "..///other.example/b"));
}

TEST(users_passwords_and_options_are_found_past_a_hash_or_a_question_mark)
{
    assert_true(git_url_has_password("https://me:pa#ss@forge.example/a"));
    assert_true(git_url_has_user("https://to?ken@forge.example/a"));
    assert_false(git_url_has_password("ssh://git@forge.example:22/a:b@c"));
    assert_false(git_url_has_user("git@forge.example:a"));
    assert_true(git_url_looks_like_command("ssh://me#@-option/a"));
    assert_false(git_url_looks_like_command("git@[::1]:a"));
    check_and_free(git_url_host("ssh://git@Forge.example:22/a"), "forge.example");
    check_and_free(git_url_host("http://[::1]:3000/a"), "[::1]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_origin_is_the_scheme_the_host_and_the_port),
        cmocka_unit_test(a_relative_url_starts_from_the_repository_itself),
        cmocka_unit_test(users_passwords_and_options_are_found_past_a_hash_or_a_question_mark),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
