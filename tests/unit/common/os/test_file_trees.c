/* Creating, walking and removing directory trees. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/tree_walk.h"
#include "tests/unit/check.h"

#define DEPTH 3000
#define FEW_DESCRIPTORS 32

/* Each level has a file, an empty directory, a link to the outside and the next level. */
static void make_deep_tree(const char *root)
{
    assert_int_equal(mkdir(root, 0700), 0);
    int fd = open(root, O_RDONLY);
    for (int level = 0; level < DEPTH; level++) {
        assert_int_equal(close(openat(fd, "file", O_WRONLY | O_CREAT, 0600)), 0);
        assert_int_equal(mkdirat(fd, "empty", 0700), 0);
        assert_int_equal(symlinkat("../kept", fd, "link"), 0);
        assert_int_equal(mkdirat(fd, "next", 0700), 0);
        int next = openat(fd, "next", O_RDONLY);
        assert_int_equal(fchmod(fd, 0500), 0);
        close(fd);
        fd = next;
    }
    close(fd);
}

static bool count_entry(int parent, const char *name, void *count)
{
    struct stat status;
    ++*(int *)count;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

TEST(a_tree_deeper_than_the_limit_on_descriptors_is_walked_and_removed)
{
    struct error error;
    struct rlimit before;
    int count = 0;
    scratch_write("kept/file", "text");
    make_deep_tree("deep");
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, before.rlim_max});
    bool walked = tree_walk("deep", &(struct tree_visitor){count_entry, .context = &count});
    bool removed = file_remove_tree("deep", &error);
    setrlimit(RLIMIT_NOFILE, &before);

    assert_true(walked && removed);
    assert_int_equal(count, 1 + 4 * DEPTH);
    assert_false(file_exists("deep"));
    assert_true(file_exists("kept/file"));
}

static bool move_current_directory(int parent, const char *name, void *count)
{
    if (strcmp(name, "file") == 0)
        assert_int_equal(rename("root/a/b", "outside/b"), 0);
    return count_entry(parent, name, count);
}

static void refuse_outside(int parent, const char *name, void *context)
{
    (void)name, (void)context;
    assert_int_not_equal(faccessat(parent, "marker", F_OK, 0), 0);
}

TEST(a_walk_does_not_follow_a_directory_that_is_moved_out_of_the_tree)
{
    int count = 0;
    scratch_write("root/a/b/c/file", "");
    scratch_write("outside/marker", "");
    assert_false(
        tree_walk("root", &(struct tree_visitor){move_current_directory, refuse_outside, &count}));
}

TEST(durable_directories_are_created_once_and_never_over_a_file)
{
    struct error error;
    assert_true(file_make_durable_dirs("a/b/c/", &error));
    scratch_write("a/b/c/file", "text");
    assert_true(file_make_durable_dirs("a/b/c", &error));
    assert_false(file_make_durable_dirs("a/b/c/file", &error));
    check_contains(error.message, "a/b/c/file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            a_tree_deeper_than_the_limit_on_descriptors_is_walked_and_removed, scratch_enter,
            scratch_leave),
        cmocka_unit_test_setup_teardown(
            a_walk_does_not_follow_a_directory_that_is_moved_out_of_the_tree, scratch_enter,
            scratch_leave),
        cmocka_unit_test_setup_teardown(durable_directories_are_created_once_and_never_over_a_file,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
