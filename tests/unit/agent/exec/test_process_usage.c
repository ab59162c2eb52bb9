/* Which job is held responsible for a full process table. */
#include "agent/exec/resources/process_usage.h"
#include "tests/unit/check.h"

enum { LAUNCHER = 10, FIRST = 11, OTHER = 12, LIMIT = 100 };

static void add(struct map *table, int64_t id, int64_t parent, int64_t tasks)
{
    struct process_entry *entry = mem_alloc(sizeof(*entry));
    *entry = (struct process_entry){.id = id, .parent = parent, .tasks = tasks};
    map_put_id(table, id, entry);
}

/* The first job is a chain of processes, and the second is one process with threads. */
static void check_causes(int64_t first, int64_t second, bool is_first_cause, bool is_second_cause)
{
    struct map table = {0};
    add(&table, LAUNCHER, 1, 1);
    add(&table, FIRST, LAUNCHER, 1);
    add(&table, OTHER, LAUNCHER, 1);
    add(&table, 20, 1, LIMIT - 3 - first - second);
    add(&table, 21, OTHER, second);
    for (int64_t i = 0; i < first; i++)
        add(&table, 100 + i, i ? 99 + i : FIRST, 1);
    assert_int_equal(process_usage_if_cause(&table, FIRST, LIMIT), is_first_cause ? first : 0);
    assert_int_equal(process_usage_if_cause(&table, OTHER, LIMIT), is_second_cause ? second : 0);
    map_free(&table, free);
}

TEST(only_the_largest_job_is_the_cause)
{
    check_causes(60, 30, true, false);
    check_causes(30, 60, false, true);
}

TEST(no_job_is_the_cause_if_other_programs_fill_the_table)
{
    check_causes(20, 5, false, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_largest_job_is_the_cause),
        cmocka_unit_test(no_job_is_the_cause_if_other_programs_fill_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
