/* Which entries an LRU directory evicts, and which it must keep. */
#include <fcntl.h>
#include <unistd.h>

#include "agent/cache/lru_dir.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/units.h"
#include "tests/unit/check.h"

#define UNIT (256 * KIB)

/* Appends random bytes, so that the file system cannot compress them. */
static void fill(const char *path, int64_t units)
{
    static char noise[UNIT];
    randombytes_buf(noise, sizeof(noise));
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    while (units--)
        assert_true(file_write_all(fd, noise, UNIT));
    assert_int_equal(fsync(fd), 0);
    file_close(&fd);
}

static void set_time(const char *path, time_t seconds)
{
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{seconds}, {seconds}}, 0), 0);
}

/* Returns the lock. */
static int use(const char *name, int64_t units, time_t when)
{
    struct error error;
    struct path entry = path_in("cache", name);
    int lock = lru_dir_lock(entry.text, LRU_LOCK_SHARED, &error);
    assert_true(lock >= 0);
    fill(path_in(entry.text, "data").text, units);
    assert_int_equal(futimens(lock, (struct timespec[]){{when}, {when}}), 0);
    return lock;
}

static void expect_after_eviction(struct lru_dir *lru_dir, const char *expected)
{
    struct strings names = {0};
    struct buffer kept = {0};
    struct error error;
    lru_dir_evict(lru_dir);
    assert_true(file_list("cache", &names, &error));
    for (size_t i = 0; i < names.count; i++) {
        if (!strstr(names.items[i], ".lock"))
            buffer_add(&kept, names.items[i]);
    }
    check_and_free(buffer_take(&kept), expected);
    strings_free(&names);
}

TEST(the_least_recently_used_entry_is_evicted_first)
{
    struct lru_dir lru_dir = {mem_strdup("cache"), 5 * UNIT / 2};
    close(use("a", 1, 4000));
    close(use("b", 1, 1000));
    fill("cache/c", 1);
    set_time("cache/c", 2000);
    fill("cache/d", 1);
    set_time("cache/d", 3000);
    expect_after_eviction(&lru_dir, "ad");
    expect_after_eviction(&lru_dir, "ad");
    close(use("a", 1, 5000));
    expect_after_eviction(&lru_dir, "a");
    lru_dir_free(&lru_dir);
}

TEST(an_entry_larger_than_the_cap_displaces_no_other)
{
    struct lru_dir lru_dir = {mem_strdup("cache"), 5 * UNIT / 2};
    close(use("a", 1, 1000));
    close(use("b", 3, 2000));
    expect_after_eviction(&lru_dir, "a");
    lru_dir_free(&lru_dir);
}

TEST(a_locked_entry_over_the_cap_is_evicted_when_it_is_unlocked)
{
    struct lru_dir lru_dir = {mem_strdup("cache"), 5 * UNIT / 2};
    int a = use("a", 2, 1000);
    close(use("b", 1, 2000));
    expect_after_eviction(&lru_dir, "a");
    assert_false(lru_dir_is_evicting("cache/a"));

    int c = use("c", 2, 3000);
    expect_after_eviction(&lru_dir, "ac");
    assert_true(lru_dir_is_evicting("cache/a"));
    assert_false(lru_dir_is_evicting("cache/c"));
    lru_dir_unlock(&c);
    expect_after_eviction(&lru_dir, "ac");
    lru_dir_unlock(&a);
    expect_after_eviction(&lru_dir, "c");
    assert_false(lru_dir_is_evicting("cache/a"));
    lru_dir_free(&lru_dir);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_least_recently_used_entry_is_evicted_first,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(an_entry_larger_than_the_cap_displaces_no_other,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(a_locked_entry_over_the_cap_is_evicted_when_it_is_unlocked,
                                        scratch_enter, scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
