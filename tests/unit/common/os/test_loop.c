/* Tests the event loop's timers and descriptor watches. */
#include <unistd.h>

#include "common/os/loop.h"
#include "common/util/units.h"
#include "tests/unit/check.h"

static void count(void *calls)
{
    ++*(int *)calls;
}

TEST(the_loop_returns_after_a_timer_without_waiting_for_the_next)
{
    uv_loop_t loop;
    int calls[2] = {0};
    uv_loop_init(&loop);
    struct timer *due = timer_open(&loop, count, &calls[0]);
    struct timer *distant = timer_open(&loop, count, &calls[1]);
    timer_start(distant, MINUTE);
    uv_run(&loop, UV_RUN_NOWAIT); /* the first iteration would not block anyway */
    timer_start(due, 1);
    while (uv_timer_get_due_in((uv_timer_t *)due))
        uv_update_time(&loop);
    uv_run(&loop, UV_RUN_ONCE);
    assert_int_equal(calls[0], 1);
    assert_int_equal(calls[1], 0);

    timer_start(due, 0);
    timer_start(distant, 20);
    loop_drain(&loop);
    assert_int_equal(calls[0], 2);
    assert_int_equal(calls[1], 1);
    timer_close(&due);
    timer_close(&distant);
    loop_finish(&loop);
}

struct reader {
    struct watch *watch;
    struct buffer text;
};

static void read_one_byte(int fd, int events, void *context)
{
    struct reader *reader = context;
    char byte;
    assert_int_equal(events, UV_READABLE);
    if (read(fd, &byte, 1) == 1)
        buffer_add_char(&reader->text, byte);
    else
        watch_close(&reader->watch);
}

TEST(a_descriptor_that_the_system_cannot_watch_is_read_to_its_end)
{
    uv_loop_t loop;
    struct reader reader = {0};
    int fd = scratch_file("ab", 2);
    uv_loop_init(&loop);
    reader.watch = watch_open(&loop, fd, read_one_byte, &reader);
    watch_for(reader.watch, UV_READABLE);
    loop_drain(&loop);
    check_and_free(buffer_take(&reader.text), "ab");
    close(fd);
    loop_finish(&loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_loop_returns_after_a_timer_without_waiting_for_the_next),
        cmocka_unit_test(a_descriptor_that_the_system_cannot_watch_is_read_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
