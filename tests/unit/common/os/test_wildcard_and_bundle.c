/* Tests wildcard expansion, and packing and unpacking bundles. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/os/wildcard.h"
#include "tests/unit/check.h"

static void expect_matches(const char *pattern, const char *expected)
{
    struct strings paths = {0};
    wildcard_expand(pattern, &paths);
    check_and_free(strings_join(&paths, " "), expected);
    strings_free(&paths);
}

TEST(patterns_match_regular_files_at_any_depth)
{
    static const char *const files[] = {
        "a.xml", ".b.xml", "out/c.xml", "out/d[1].txt", "out/sub/e.xml", ".git/f.xml", "g.xml/h",
    };
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        scratch_write(files[i], "");
    assert_int_equal(symlink("..", "out/loop"), 0);
    expect_matches("*.xml", "a.xml");
    expect_matches("./out//?.xml", "out/c.xml");
    expect_matches("out/d[1].txt", "out/d[1].txt");
    expect_matches("**/*.xml", "a.xml out/c.xml out/sub/e.xml");
    expect_matches("out/**", "out/c.xml out/d[1].txt out/sub/e.xml");
    expect_matches(".git/*", ".git/f.xml");
    expect_matches("absent/*", "");
}

TEST(matches_come_once_each_and_in_name_order)
{
    scratch_write("z.xml", "");
    scratch_write("a/a/b.xml", "");
    expect_matches("**/*.xml", "a/a/b.xml z.xml");
    expect_matches("**/a/**/*.xml", "a/a/b.xml");
}

static bool pack(const char *bundle, const char *names, struct error *error)
{
    struct strings paths = {0};
    strings_split(&paths, names, ' ');
    int fd = open(bundle, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool ok = bundle_pack(&(struct bundle_writer){fd, BUNDLE_REPRODUCIBLE}, &paths, error);
    file_close(&fd);
    strings_free(&paths);
    return ok;
}

static bool unpack(const char *bundle, struct error *error)
{
    int fd = open(bundle, O_RDONLY | O_CLOEXEC);
    bool ok = bundle_unpack(fd, error);
    file_close(&fd);
    return ok;
}

static void enter_new(const char *dir)
{
    assert_int_equal(mkdir(dir, 0700), 0);
    assert_int_equal(chdir(dir), 0);
}

TEST(a_bundle_keeps_bytes_names_links_and_the_execute_bit)
{
    struct error error;
    char target[16] = "";
    char *large = mem_printf("%0200000d", 1);
    scratch_write("src/caf\xc3\xa9", large);
    scratch_write("run.sh", "true\n");
    scratch_write("nothing", "");
    assert_int_equal(chmod("run.sh", 0700), 0);
    assert_int_equal(mkdir("empty", 0700), 0);
    assert_int_equal(symlink("run.sh", "link"), 0);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_true(pack("bundle", "empty link nothing pipe run.sh src/caf\xc3\xa9", &error));

    enter_new("copy");
    assert_true(unpack("../bundle", &error));
    check_and_free(scratch_read("src/caf\xc3\xa9"), large);
    check_and_free(scratch_read("nothing"), "");
    assert_int_equal(access("run.sh", X_OK), 0);
    assert_int_equal(access("nothing", X_OK), -1);
    assert_int_equal(readlink("link", target, sizeof(target) - 1), strlen("run.sh"));
    assert_string_equal(target, "run.sh");
    assert_true(file_is_dir("empty"));
    assert_false(file_exists("pipe"));
    free(large);
}

TEST(a_bundle_cannot_write_outside_its_directory)
{
    struct error error;
    scratch_write("outside", "");
    enter_new("inner");
    assert_true(pack("../bundle", "../outside", &error));
    assert_int_equal(unlink("../outside"), 0);
    assert_false(unpack("../bundle", &error));
    assert_false(file_exists("../outside"));
}

TEST(an_absent_file_and_a_damaged_bundle_are_errors)
{
    struct error error;
    scratch_write("text", "this is no bundle");
    assert_false(pack("bundle", "absent", &error));
    check_contains(error.message, "cannot read absent");
    assert_false(unpack("text", &error));
    assert_int_equal(error.code, ERROR_INVALID);
    check_contains(error.message, "Unrecognized archive format");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(patterns_match_regular_files_at_any_depth, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(matches_come_once_each_and_in_name_order, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(a_bundle_keeps_bytes_names_links_and_the_execute_bit,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(a_bundle_cannot_write_outside_its_directory, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(an_absent_file_and_a_damaged_bundle_are_errors,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
