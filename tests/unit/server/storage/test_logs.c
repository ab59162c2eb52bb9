/*
 * Follows a log: it is capped on the agent, appended and sealed on the server, and read by range.
 */
#include <fcntl.h>
#include <unistd.h>

#include "agent/exec/capped_log.h"
#include "common/os/file.h"
#include "common/util/digest.h"
#include "server/http/range.h"
#include "server/storage/log_files.h"
#include "tests/unit/check.h"

#define LOG_DIR "logs"
#define ATTEMPT 7
#define FRAME ((int64_t)256 * 1024)

static struct log_compressor compressor;

static void expect_capped(const char *text, size_t step, const char *expected)
{
    struct capped_log log;
    struct buffer written = {0};
    int fd = scratch_file("", 0);
    capped_log_start(&log, fd, 8);
    for (size_t at = 0, length = strlen(text); at < length; at += step)
        capped_log_write(&log, text + at, length - at < step ? length - at : step);
    struct checksum checksum = capped_log_finish(&log);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_true(file_read_to_end(fd, 1000, &written));
    check_and_free(buffer_take(&written), expected);
    assert_int_equal(log.length, strlen(expected));
    assert_string_equal(checksum.hex, checksum_of(expected, strlen(expected)).hex);
    close(fd);
}

TEST(a_log_is_exact_up_to_its_cap_and_keeps_both_ends_past_it)
{
    for (size_t step = 1; step <= 20; step++) {
        expect_capped("", step, "");
        expect_capped("abcdefgh", step, "abcdefgh");
        expect_capped("abcdefghijklmnopqrst", step,
                      "abcdef\n[ci-farm: the log passed its cap of 8 B; 12 bytes were dropped "
                      "here]\nst");
    }
}

static int64_t append(const char *dir, int64_t offset, const char *text)
{
    struct error error;
    int64_t stored = -1;
    assert_true(log_append(dir, ATTEMPT, offset, text, strlen(text), &stored, &error));
    return stored;
}

static void expect_range(struct log_reader *reader, const char *all, int64_t start, int64_t end)
{
    char bytes[50000];
    while (start < end) {
        size_t wanted =
            end - start < (int64_t)sizeof(bytes) ? (size_t)(end - start) : sizeof(bytes);
        int64_t count = log_reader_read(reader, start, bytes, wanted);
        assert_in_range(count, 1, wanted);
        assert_memory_equal(bytes, all + start, (size_t)count);
        start += count;
    }
}

static void expect_log(const char *dir, const char *text, bool sealed)
{
    struct log_reader reader;
    struct error error;
    assert_true(log_reader_open(&reader, dir, ATTEMPT, &error));
    assert_int_equal(reader.length, strlen(text));
    assert_int_equal(reader.archive != NULL, sealed);
    expect_range(&reader, text, 0, reader.length);
    log_reader_close(&reader);
}

/* Seals the log with the length and checksum of text. */
static void expect_seal(const char *dir, const char *text, enum error_code code, int64_t length)
{
    struct outcome outcome = {.log_length = (int64_t)strlen(text),
                              .log_checksum = checksum_of(text, strlen(text))};
    struct error error = {0};
    int64_t stored = -1;
    assert_int_equal(log_finalize(dir, ATTEMPT, &compressor, &outcome, &stored, &error),
                     code == ERROR_NONE);
    assert_int_equal(error.code, code);
    assert_int_equal(stored, length);
}

TEST(appends_may_repeat_and_overlap_but_leave_no_gap)
{
    assert_int_equal(append(LOG_DIR, 2, "cd"), 0);
    assert_int_equal(append(LOG_DIR, 0, "abc"), 3);
    assert_int_equal(append(LOG_DIR, 0, "ab"), 3);
    assert_int_equal(append(LOG_DIR, 1, "bcde"), 5);
    assert_int_equal(append(LOG_DIR, 6, "g"), 5);
    expect_log(LOG_DIR, "abcde", false);
}

TEST(a_short_log_is_kept_and_a_sealed_one_never_changes)
{
    append(LOG_DIR, 0, "abc");
    expect_seal(LOG_DIR, "abcde", ERROR_CONFLICT, 3);
    append(LOG_DIR, 3, "de");
    expect_seal(LOG_DIR, "abcde", ERROR_NONE, 5);
    expect_seal(LOG_DIR, "abcde", ERROR_NONE, 5);
    assert_int_equal(append(LOG_DIR, 5, "f"), 5);
    expect_log(LOG_DIR, "abcde", true);
    assert_false(file_exists(LOG_DIR "/0/7.log"));
}

TEST(a_wrong_log_is_dropped_to_be_sent_again)
{
    append(LOG_DIR, 0, "abX");
    expect_seal(LOG_DIR, "abc", ERROR_CONFLICT, 0);
    expect_log(LOG_DIR, "", false);
    append(LOG_DIR, 0, "abc");
    expect_seal(LOG_DIR, "abc", ERROR_NONE, 3);
}

static void leave_partial_file(void)
{
}

static void reset_compressor(void)
{
    log_compressor_reset(&compressor);
}

static void lose_partial_file(void)
{
    assert_int_equal(unlink(LOG_DIR "/0/7.log.zst.part"), 0);
}

static void lengthen_partial_file(void)
{
    assert_int_equal(truncate(LOG_DIR "/0/7.log.zst.part", 10 * FRAME), 0);
}

TEST(a_log_that_was_compressed_ahead_is_exact_even_if_its_partial_file_changed)
{
    void (*const interruptions[])(void) = {leave_partial_file, reset_compressor, lose_partial_file,
                                           lengthen_partial_file};
    struct buffer text = {0};
    for (int line = 0; text.length < 3 * FRAME; line++)
        buffer_printf(&text, "line %d\n", line);
    for (size_t i = 0; i < ARRAY_SIZE(interruptions); i++) {
        struct error error;
        int64_t stored;
        for (size_t length = FRAME + 5; length < text.length; length += FRAME) {
            assert_true(log_append(LOG_DIR, ATTEMPT, 0, text.data, length, &stored, &error));
            assert_true(log_compressor_is_behind(&compressor, stored));
            log_compress_ahead(LOG_DIR, ATTEMPT, &compressor);
            assert_false(log_compressor_is_behind(&compressor, stored));
        }
        interruptions[i]();
        append(LOG_DIR, 0, text.data);
        expect_seal(LOG_DIR, text.data, ERROR_NONE, (int64_t)text.length);
        expect_log(LOG_DIR, text.data, true);
        assert_false(file_exists(LOG_DIR "/0/7.log.zst.part"));
        assert_true(file_remove_tree(LOG_DIR, &error));
    }
    buffer_free(&text);
}

TEST(an_empty_log_needs_no_file)
{
    expect_seal(LOG_DIR, "", ERROR_NONE, 0);
    expect_log(LOG_DIR, "", false);
    assert_false(file_exists(LOG_DIR));
}

TEST(any_range_of_a_sealed_log_is_exact)
{
    static const int64_t lengths[] = {FRAME + 1, 2 * FRAME, 3 * FRAME - 1};
    static const unsigned char seed[randombytes_SEEDBYTES] = {0};
    char *bytes = mem_alloc(3 * FRAME);
    randombytes_buf_deterministic(bytes, 3 * FRAME, seed);
    for (int64_t id = 0; id < (int64_t)ARRAY_SIZE(lengths); id++) {
        struct log_reader reader;
        struct error error;
        int64_t length = lengths[id];
        int64_t stored;
        assert_true(log_append(LOG_DIR, id, 0, bytes, (size_t)length, &stored, &error));
        assert_true(log_finalize(LOG_DIR, id, &compressor, NULL, &stored, &error));
        assert_true(log_reader_open(&reader, LOG_DIR, id, &error));
        assert_int_equal(reader.length, length);
        expect_range(&reader, bytes, length - 1, length);
        expect_range(&reader, bytes, FRAME - 1, FRAME + 1);
        expect_range(&reader, bytes, 0, length);
        assert_int_equal(log_reader_read(&reader, length, bytes, 1), -1);
        log_reader_close(&reader);
    }
    free(bytes);
}

TEST(a_damaged_archive_gives_an_error_and_never_wrong_bytes)
{
    struct log_reader reader;
    struct error error;
    char bytes[8];
    append(LOG_DIR, 0, "abcdefgh");
    expect_seal(LOG_DIR, "abcdefgh", ERROR_NONE, 8);
    int fd = open(LOG_DIR "/0/7.log.zst", O_WRONLY | O_CLOEXEC);
    assert_true(file_write_at(fd, "X", 1, 12));
    assert_true(log_reader_open(&reader, LOG_DIR, ATTEMPT, &error));
    assert_int_equal(log_reader_read(&reader, 0, bytes, sizeof(bytes)), -1);
    log_reader_close(&reader);
    assert_int_equal(ftruncate(fd, 20), 0);
    assert_false(log_reader_open(&reader, LOG_DIR, ATTEMPT, &error));
    check_contains(error.message, "7.log.zst is damaged");
    close(fd);
}

TEST(a_range_header_is_read_as_the_standard_says)
{
    static const struct {
        const char *header;
        int64_t length;
        enum range_result result;
        int64_t start, end;
    } cases[] = {
        {"bytes=0-0", 10, RANGE_PARTIAL, 0, 1},
        {"Bytes=2-9", 10, RANGE_PARTIAL, 2, 10},
        {"bytes=4-", 10, RANGE_PARTIAL, 4, 10},
        {"bytes=4-99999999999999999999", 10, RANGE_PARTIAL, 4, 10},
        {"bytes=-3", 10, RANGE_PARTIAL, 7, 10},
        {"bytes=-30", 10, RANGE_PARTIAL, 0, 10},
        {"bytes=10-", 10, RANGE_UNSATISFIABLE},
        {"bytes=-0", 10, RANGE_UNSATISFIABLE},
        {"bytes=0-", 0, RANGE_UNSATISFIABLE},
        {"bytes=5-4", 10, RANGE_IGNORED},
        {"bytes=0-1,3-4", 10, RANGE_IGNORED},
        {"bytes=-", 10, RANGE_IGNORED},
        {"bytes=", 10, RANGE_IGNORED},
        {"lines=1-2", 10, RANGE_IGNORED},
        {NULL, 10, RANGE_IGNORED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        int64_t start = -1;
        int64_t end = -1;
        assert_int_equal(range_parse(cases[i].header, cases[i].length, &start, &end),
                         cases[i].result);
        if (cases[i].result == RANGE_PARTIAL) {
            assert_int_equal(start, cases[i].start);
            assert_int_equal(end, cases[i].end);
        }
    }
}

/* Agents of every version must agree on it. The values are from `openssl mac Poly1305`. */
TEST(the_checksum_is_poly1305_however_the_bytes_are_cut)
{
    assert_string_equal(checksum_of("abc", 3).hex, "f70c57fe1918ce9455f601b4f4022763");
    struct checksum_state running;
    checksum_start(&running);
    for (int i = 0; i < 1000; i++)
        checksum_add(&running, "0123456789", 10);
    assert_string_equal(checksum_finish(&running).hex, "e5e84a32c7c5787c6d05d4ebdfed6b97");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_is_exact_up_to_its_cap_and_keeps_both_ends_past_it),
        cmocka_unit_test_setup_teardown(appends_may_repeat_and_overlap_but_leave_no_gap,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(a_short_log_is_kept_and_a_sealed_one_never_changes,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(a_wrong_log_is_dropped_to_be_sent_again, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(
            a_log_that_was_compressed_ahead_is_exact_even_if_its_partial_file_changed,
            scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(an_empty_log_needs_no_file, scratch_enter, scratch_leave),
        cmocka_unit_test_setup_teardown(any_range_of_a_sealed_log_is_exact, scratch_enter,
                                        scratch_leave),
        cmocka_unit_test_setup_teardown(a_damaged_archive_gives_an_error_and_never_wrong_bytes,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test(a_range_header_is_read_as_the_standard_says),
        cmocka_unit_test(the_checksum_is_poly1305_however_the_bytes_are_cut),
    };
    digest_init();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
