/* Tracking a job's processes on a system that does not make orphans children of the supervisor. */
#include <unistd.h>

#include "agent/os/descendants.h"
#include "common/util/mem.h"
#include "tests/unit/check.h"

#define INIT 1
#define ROOT 10
#define LARGEST_ID 99

/* Each entry is {id, parent, session, started}. The root and an unrelated process always exist. */
#define UPDATE(descendants, excluded, ...)                                                         \
    update(descendants, excluded, (struct process_entry[]){__VA_ARGS__, {0}})

static void update(struct descendants *descendants, const struct map *excluded,
                   struct process_entry *entries)
{
    struct process_entry always[] = {{INIT, 0, INIT, 1}, {ROOT, INIT, 5, 2}, {5, INIT, 5, 1}};
    struct map table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(always); i++)
        map_put_id(&table, always[i].id, &always[i]);
    for (; entries->id; entries++)
        map_put_id(&table, entries->id, entries);
    descendants_update(descendants, &table, excluded);
    map_free(&table, NULL);
}

static void check_members(const struct descendants *descendants, const char *expected)
{
    struct buffer ids = {0};
    for (int id = 0; id <= LARGEST_ID; id++) {
        if (map_get_id(&descendants->members, id)) {
            buffer_separate(&ids, " ");
            buffer_printf(&ids, "%d", id);
        }
    }
    check_and_free(buffer_take(&ids), expected);
}

TEST(descendants_count_at_any_depth_and_in_any_session)
{
    struct descendants descendants = {ROOT};
    UPDATE(&descendants, NULL, {40, ROOT, 40, 3}, {30, 40, 40, 4}, {20, 30, 20, 5}, {50, 5, 5, 5});
    check_members(&descendants, "20 30 40");
    descendants_clear(&descendants);
}

TEST(a_child_in_the_roots_session_does_not_add_that_session)
{
    struct descendants descendants = {ROOT};
    for (int round = 0; round < 2; round++) {
        UPDATE(&descendants, NULL, {20, ROOT, 5, 3}, {50, 5, 5, 5});
        check_members(&descendants, "20");
    }
    descendants_clear(&descendants);
}

TEST(an_orphan_is_remembered_and_so_are_its_later_children)
{
    struct descendants descendants = {ROOT};
    UPDATE(&descendants, NULL, {20, ROOT, 20, 3}, {21, 20, 20, 4});
    UPDATE(&descendants, NULL, {21, INIT, 21, 4}, {22, 21, 22, 5});
    check_members(&descendants, "21 22");
    descendants_clear(&descendants);
}

TEST(an_orphan_that_was_never_seen_is_known_by_its_session)
{
    struct descendants descendants = {ROOT};
    descendants_add_session(&descendants, 20);
    UPDATE(&descendants, NULL, {21, INIT, 20, 4}, {30, 21, 30, 5}, {31, INIT, 30, 6});
    check_members(&descendants, "21 30 31");
    UPDATE(&descendants, NULL, {22, INIT, 20, 7}, {32, INIT, 30, 7});
    check_members(&descendants, "22 32");
    descendants_clear(&descendants);
}

TEST(a_process_that_reuses_a_members_id_is_not_a_member)
{
    struct descendants descendants = {ROOT};
    UPDATE(&descendants, NULL, {20, ROOT, 20, 3});
    UPDATE(&descendants, NULL, {20, 5, 20, 9}, {21, 20, 20, 9});
    check_members(&descendants, "");
    UPDATE(&descendants, NULL, {21, INIT, 20, 9});
    check_members(&descendants, "");
    descendants_clear(&descendants);
}

TEST(an_added_process_adds_its_children_but_not_its_session)
{
    struct descendants descendants = {ROOT};
    descendants_add(&descendants, &(struct process_entry){30, 5, 5, 7});
    UPDATE(&descendants, NULL, {30, 5, 5, 7}, {31, 30, 5, 8}, {50, 5, 5, 8});
    check_members(&descendants, "30 31");
    descendants_clear(&descendants);
}

TEST(an_excluded_child_is_skipped_with_its_descendants)
{
    struct descendants descendants = {ROOT};
    struct map excluded = {0};
    map_put_id(&excluded, 20, &descendants);
    UPDATE(&descendants, &excluded, {20, ROOT, 20, 3}, {21, 20, 21, 4}, {30, ROOT, 30, 5});
    check_members(&descendants, "30");
    map_free(&excluded, NULL);
    descendants_clear(&descendants);
}

TEST(a_cycle_of_reused_ids_does_no_harm)
{
    struct descendants descendants = {ROOT};
    UPDATE(&descendants, NULL, {20, 21, 5, 3}, {21, 20, 5, 4});
    check_members(&descendants, "");
    descendants_clear(&descendants);
}

TEST(the_systems_table_has_our_parent_as_the_system_calls_describe_it)
{
    struct map table = {0};
    processes_list(&table);
    const struct process_entry *own = map_get_id(&table, getpid());
    const struct process_entry *parent = map_get_id(&table, getppid());
    assert_non_null(own);
    assert_non_null(parent);
    assert_int_equal(own->parent, getppid());
    assert_int_equal(parent->session, getsid(getppid()));
    assert_in_range(parent->started, 1, own->started);
    assert_false(parent->ended);
    map_free(&table, free);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descendants_count_at_any_depth_and_in_any_session),
        cmocka_unit_test(a_child_in_the_roots_session_does_not_add_that_session),
        cmocka_unit_test(an_orphan_is_remembered_and_so_are_its_later_children),
        cmocka_unit_test(an_orphan_that_was_never_seen_is_known_by_its_session),
        cmocka_unit_test(a_process_that_reuses_a_members_id_is_not_a_member),
        cmocka_unit_test(an_added_process_adds_its_children_but_not_its_session),
        cmocka_unit_test(an_excluded_child_is_skipped_with_its_descendants),
        cmocka_unit_test(a_cycle_of_reused_ids_does_no_harm),
        cmocka_unit_test(the_systems_table_has_our_parent_as_the_system_calls_describe_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
