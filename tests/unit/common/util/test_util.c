/* Tests the containers, the text helpers, tables, units and back-off. */
#include <locale.h>

#include "common/util/backoff.h"
#include "common/util/heap.h"
#include "common/util/map.h"
#include "common/util/table.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "tests/unit/check.h"

#define COUNT 1000
#define REPLACEMENT "\xef\xbf\xbd"

TEST(a_heap_stays_in_order_through_removals_from_its_middle)
{
    struct heap heap = {0};
    struct heap_node nodes[COUNT];
    for (int64_t i = 0; i < COUNT; i++) {
        nodes[i] = (struct heap_node){.key = i * 7919 % 101, .tie = i};
        heap_insert(&heap, &nodes[i]);
    }
    for (size_t i = 0; i < COUNT; i += 4) {
        heap_remove(&heap, &nodes[i]);
        heap_remove(&heap, &nodes[i]);
    }
    size_t taken = 0;
    for (struct heap_node *first; (first = heap_first(&heap)); taken++) {
        assert_int_not_equal(first->tie % 4, 0);
        heap_remove(&heap, first);
        const struct heap_node *second = heap_first(&heap);
        if (second)
            assert_true(first->key * COUNT + first->tie < second->key * COUNT + second->tie);
    }
    assert_int_equal(taken, COUNT - COUNT / 4);
    heap_free(&heap);
}

TEST(a_map_grows_and_allows_removal_during_iteration)
{
    struct map map = {0};
    struct map_cursor cursor = {0};
    int64_t ids[COUNT];
    for (int64_t i = 0; i < COUNT; i++) {
        ids[i] = i - COUNT / 2;
        map_put_id(&map, ids[i], &ids[i]);
    }
    size_t seen = 0;
    for (int64_t *id; (id = map_next(&map, &cursor)); seen++) {
        if (*id % 2)
            assert_ptr_equal(map_remove_id(&map, *id), id);
    }
    assert_int_equal(seen, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        assert_ptr_equal(map_get_id(&map, ids[i]), i % 2 ? NULL : &ids[i]);
    map_free(&map, NULL);
}

TEST(a_map_copies_its_keys_and_replaces_its_values)
{
    struct map map = {0};
    char key[] = "a";
    assert_null(map_get(&map, key));
    assert_null(map_remove(&map, key));
    map_put(&map, key, "old");
    key[0] = 'b';
    map_put(&map, "a", "new");
    map_put(&map, "", "empty");
    assert_int_equal(map.count, 2);
    assert_string_equal(map_get(&map, "a"), "new");
    assert_string_equal(map_get(&map, ""), "empty");
    map_free(&map, NULL);
}

TEST(a_map_iterates_in_insertion_order)
{
    struct map map = {0};
    struct map_cursor cursor = {0};
    struct buffer order = {0};
    static char *const keys[] = {"f", "a", "e", "b", "d", "c", "a", "g"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        map_put(&map, keys[i], keys[i]);
    map_remove(&map, "f");
    map_remove(&map, "b");
    map_remove(&map, "g");
    map_put(&map, "f", "f");
    for (const char *value; (value = map_next(&map, &cursor));)
        buffer_add(&order, value);
    check_and_free(buffer_take(&order), "aedcf");
    assert_null(map_next(&map, &cursor));
    map_free(&map, NULL);
}

TEST(a_back_off_doubles_up_to_its_limit)
{
    assert_int_equal(backoff_delay(100, 5000, 0), 100);
    assert_int_equal(backoff_delay(100, 5000, 5), 3200);
    assert_int_equal(backoff_delay(100, 5000, 6), 5000);
    assert_int_equal(backoff_delay(3, INT64_MAX, INT64_MAX), INT64_MAX);
    assert_int_equal(backoff_jitter(100, 0), 100);
    for (int i = 0; i < COUNT; i++)
        assert_in_range(backoff_jitter(100, 25), 76, 100);
}

static char *render_table(size_t width)
{
    struct table table = {"NAME|>N"};
    struct buffer out = {0};
    table_add(&table, STYLE_PLAIN, "行列の積の試験");
    table_add(&table, STYLE_PLAIN, "1");
    table_add(&table, STYLE_PLAIN, "cafe\xcc\x81");
    table_add(&table, STYLE_PLAIN, "2");
    table_render(&table, &out, false, width);
    return buffer_take(&out);
}

/* This program never calls setlocale(), so it runs in the "C" locale. */
TEST(columns_align_with_wide_and_combining_characters)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!locale) {
        print_message("this system has no UTF-8 locale, which wcwidth() needs\n");
        skip();
    }
    freelocale(locale);
    check_and_free(render_table(0), "NAME            N\n"
                                    "行列の積の試験  1\n"
                                    "cafe\xcc\x81            2\n");
    check_and_free(render_table(11), "NAME      N\n"
                                     "行列の…   1\n"
                                     "cafe\xcc\x81      2\n");
    assert_int_equal(text_width("a\xff"), 2);
}

TEST(only_well_formed_utf8_passes)
{
    static const char *const bad[] = {"\x80",         "\xc0\xaf", "\xe0\x80\xaf",
                                      "\xed\xa0\x80", "\xe2\x82", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(text_is_utf8(bad[i], strlen(bad[i])));
    assert_true(text_is_utf8("\xc3\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf", 9));
    check_and_free(text_repaired("a\0\xff\xc3\xa9", 5), "a" REPLACEMENT REPLACEMENT "\xc3\xa9");
    assert_int_equal(text_truncated_length("a\xe2\x82\xac", 3), 1);
    assert_int_equal(text_truncated_length("a\xe2\x82\xac", 9), 4);
}

TEST(printable_text_has_no_terminal_control_codes)
{
    check_and_free(text_printable("\x1b[1;31mred\x1b[0m\tx\n"), "red x ");
    check_and_free(text_printable("\x1b]0;title\a\xc2\x9bK"), " ]0;title  K");
    check_and_free(text_printable("cut\x1b["), "cut");
}

TEST(whole_numbers_are_read_strictly)
{
    static const char *const bad[] = {"", "-", " 1", "1 ", "1.0", "0x1", "9223372036854775808"};
    int64_t value = 0;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_false(text_to_int(bad[i], &value));
    assert_true(text_to_int("-010", &value));
    assert_int_equal(value, -10);
}

TEST(a_near_miss_is_suggested_and_a_far_one_is_not)
{
    static const char *const names[] = {"run", "rates", "devices", NULL};
    assert_string_equal(text_nearest(names, "devcies"), "devices");
    assert_string_equal(text_nearest(names, "RATE"), "rates");
    assert_null(text_nearest(names, "up"));
    check_and_free(text_choices(names), "run, rates or devices");
}

struct quantity {
    const char *text;
    int64_t value; /* -1 if it is refused */
};

static void expect_quantities(bool (*parse)(const char *, int64_t *, struct error *),
                              const struct quantity *cases)
{
    for (; cases->text; cases++) {
        struct error error;
        int64_t value = -1;
        if (parse(cases->text, &value, &error) != (cases->value >= 0) || value != cases->value)
            fail_msg("'%s' was read as %lld", cases->text, (long long)value);
    }
}

TEST(sizes_are_binary_unless_the_unit_is_decimal)
{
    static const struct quantity cases[] = {
        {"512", 512},
        {"16G", 16 * GIB},
        {"1.5 GiB", 1536 * MIB},
        {"16gb", 16000000000},
        {"2k", 2048},
        {"", -1},
        {"G", -1},
        {"-1G", -1},
        {"1e3", -1},
        {"0x10", -1},
        {"1.2.3M", -1},
        {"1G2M", -1},
        {"16 gigs", -1},
        {"99999999T", -1},
        {0},
    };
    expect_quantities(units_parse_size, cases);
}

TEST(durations_add_their_parts_and_a_bare_number_stands_alone)
{
    static const struct quantity cases[] = {
        {"90", 90 * SECOND},
        {"1h30m", 90 * MINUTE},
        {"1.5 h", 90 * MINUTE},
        {"250ms", 250},
        {"2 days", 2 * DAY},
        {"0", 0},
        {"1h30", -1},
        {"1 30m", -1},
        {"", -1},
        {"-5s", -1},
        {"3w", -1},
        {"inf", -1},
        {"99999999999999d", -1},
        {0},
    };
    expect_quantities(units_parse_duration, cases);
}

TEST(quantities_are_written_briefly)
{
    assert_string_equal(units_size(1023).text, "1023 B");
    assert_string_equal(units_size(16 * GIB).text, "16 GiB");
    assert_string_equal(units_size(1536 * MIB).text, "1.5 GiB");
    assert_string_equal(units_size(INT64_MIN).text, "-8388608 TiB");
    assert_string_equal(units_duration(999).text, "999ms");
    assert_string_equal(units_duration(1500).text, "1.5s");
    assert_string_equal(units_duration(65 * SECOND).text, "1m05s");
    assert_string_equal(units_duration(DAY).text, "24h");
}

TEST(sizes_are_rounded_down)
{
    assert_string_equal(units_size(24564 * MIB).text, "23.9 GiB");
    assert_string_equal(units_size(MIB - 1).text, "1023.9 KiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_stays_in_order_through_removals_from_its_middle),
        cmocka_unit_test(a_map_grows_and_allows_removal_during_iteration),
        cmocka_unit_test(a_map_copies_its_keys_and_replaces_its_values),
        cmocka_unit_test(a_map_iterates_in_insertion_order),
        cmocka_unit_test(a_back_off_doubles_up_to_its_limit),
        cmocka_unit_test(columns_align_with_wide_and_combining_characters),
        cmocka_unit_test(only_well_formed_utf8_passes),
        cmocka_unit_test(printable_text_has_no_terminal_control_codes),
        cmocka_unit_test(whole_numbers_are_read_strictly),
        cmocka_unit_test(a_near_miss_is_suggested_and_a_far_one_is_not),
        cmocka_unit_test(sizes_are_binary_unless_the_unit_is_decimal),
        cmocka_unit_test(durations_add_their_parts_and_a_bare_number_stands_alone),
        cmocka_unit_test(quantities_are_written_briefly),
        cmocka_unit_test(sizes_are_rounded_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
