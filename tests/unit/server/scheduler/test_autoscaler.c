/*
 * Tests the autoscaler on a simulated clock, with a model of Slurm. After each step the actions
 * that are due are run. All but the listings are added to a trace, such as "sbatch 1; scancel
 * pending 1".
 */
#include <inttypes.h>

#include "common/util/text.h"
#include "server/slurm/commands.h"
#include "tests/unit/sim.h"

#define POLL (10 * SECOND)
#define CARD "{model: Big A, uuid: U1, driver: '550'}"

static struct {
    struct autoscaler autoscaler;
    struct allocation_spec spec;
    struct map jobs;       /* of struct slurm_job, as squeue lists them */
    struct strings names;  /* the jobs' names; a job's id is its index plus one */
    const char *refusal;   /* the error that sbatch prints, or NULL */
    bool loses_the_answer; /* sbatch fails, but has queued the job anyway */
    const char *outage;    /* the error that squeue prints, or NULL */
    int64_t tickets;
    struct buffer trace;
} slurm;

static int open_cluster(void **state)
{
    memset(&slurm, 0, sizeof(slurm));
    json_t *attrs = quoted_json("{'type':'gpu','model':'a','platform':'linux-x86','pool':'p'}");
    slurm.spec = (struct allocation_spec){attributes_from_json(attrs), 1, 2 * HOUR};
    json_decref(attrs);
    return sim_open(state);
}

static int close_cluster(void **state)
{
    autoscaler_free(&slurm.autoscaler);
    slurm_free_listing(&slurm.jobs);
    attributes_free(&slurm.spec.attrs);
    strings_free(&slurm.names);
    buffer_free(&slurm.trace);
    return sim_close(state);
}

static void add_pool(int64_t cap)
{
    struct error error;
    slurm.autoscaler = (struct autoscaler){sim_scheduler(), POLL, "/logs"};
    assert_true(autoscaler_add_pool(&slurm.autoscaler, "p", &slurm.spec, cap, sim_now(), &error));
}

static void start(int64_t cap)
{
    add_pool(cap);
    autoscaler_start(&slurm.autoscaler, sim_now());
}

static struct pool_scaler *pool(void)
{
    return slurm.autoscaler.scalers.items[0];
}

static struct slurm_job *slurm_job(int64_t id)
{
    return map_get(&slurm.jobs, slurm.names.items[id - 1]);
}

static void set_state(int64_t id, const char *state)
{
    mem_replace(&slurm_job(id)->state, state);
}

/* Takes ownership of the name, and returns the job's id. */
static int64_t add_pending_job(char *name, const char *reason)
{
    strings_take(&slurm.names, name);
    struct slurm_job *job = mem_alloc(sizeof(*job));
    *job =
        (struct slurm_job){(int64_t)slurm.names.count, mem_strdup("PENDING"), mem_strdup(reason)};
    map_put(&slurm.jobs, name, job);
    return job->id;
}

static void run_sbatch(struct allocation *allocation)
{
    int64_t id = 0;
    if (!slurm.refusal || slurm.loses_the_answer)
        id = add_pending_job(autoscaler_job_name(allocation), "Priority");
    buffer_printf(&slurm.trace, slurm.refusal ? "sbatch fails" : "sbatch %" PRId64, id);
    autoscaler_submitted(&slurm.autoscaler, allocation, id, slurm.refusal, sim_now());
}

static void run_scancel(const struct slurm_action *action)
{
    int64_t id = action->allocation->job_id;
    const char *state = slurm_job(id)->state;
    bool only_pending = action->kind == SLURM_ACTION_CANCEL_PENDING;
    if (!only_pending || text_equal(state, "PENDING"))
        set_state(id, "CANCELLED");
    buffer_printf(&slurm.trace, "scancel %s%" PRId64, only_pending ? "pending " : "", id);
    autoscaler_cancelled(&slurm.autoscaler, action->allocation, NULL, sim_now());
}

static void run_actions(void)
{
    for (;;) {
        char ticket[24];
        snprintf(ticket, sizeof(ticket), "t%" PRId64, slurm.tickets + 1);
        struct slurm_action action = autoscaler_next(&slurm.autoscaler, ticket, sim_now());
        if (action.kind == SLURM_ACTION_NONE)
            return;
        if (action.kind != SLURM_ACTION_LIST)
            buffer_separate(&slurm.trace, "; ");
        slurm.tickets += action.kind == SLURM_ACTION_SUBMIT;
        if (action.kind == SLURM_ACTION_LIST)
            autoscaler_listed(&slurm.autoscaler, &slurm.jobs, slurm.outage, sim_now());
        else if (action.kind == SLURM_ACTION_SUBMIT)
            run_sbatch(action.allocation);
        else
            run_scancel(&action);
        autoscaler_clear_effects(&slurm.autoscaler);
    }
}

/* Advances the clock by duration, and then compares the trace. */
static void expect_actions(int64_t duration, const char *trace)
{
    run_actions();
    for (; duration > 0; duration -= SECOND) {
        sim_wait(SECOND);
        run_actions();
    }
    check_and_free(buffer_take(&slurm.trace), trace);
}

/* The Slurm job starts, and its agent joins as that host. */
static void arrive(int64_t id, const char *node, const char *host, const char *devices)
{
    struct error error;
    const char *ticket = strrchr(slurm.names.items[id - 1], '-') + 1;
    struct allocation *allocation = autoscaler_find(&slurm.autoscaler, "p", ticket);
    set_state(id, "RUNNING");
    assert_string_equal(autoscaler_enroll(&slurm.autoscaler, allocation, node, &error)->name, host);
    sim_join(host, devices);
}

static void depart(int64_t id, const char *host)
{
    sim_leave(host);
    set_state(id, "COMPLETED");
}

/* ---- Asking and giving up ---- */

TEST(waiting_jobs_get_allocations_up_to_the_cap_and_lose_those_that_they_do_not_need)
{
    start(3);
    expect_actions(MINUTE, "");
    sim_submit("shards: 2");
    expect_actions(POLL, "sbatch 1; sbatch 2");
    sim_expect_reason(2, "An allocation of the Slurm pool p is pending (Priority).");
    sim_submit("shards: 2");
    expect_actions(MINUTE, "sbatch 3");
    sim_cancel(1);
    expect_actions(MINUTE, "scancel pending 3");
    sim_cancel(4);
    expect_actions(MINUTE, "scancel pending 2; scancel pending 1");
    assert_int_equal(pool()->allocations.count, 0);
    assert_null(pool()->error);
}

TEST(an_allocation_that_started_before_it_could_be_cancelled_is_used)
{
    start(1);
    sim_submit("");
    expect_actions(0, "sbatch 1");
    set_state(1, "RUNNING");
    sim_cancel(1);
    expect_actions(POLL, "scancel pending 1");
    sim_submit("");
    arrive(1, "n1", "n1:1", "g0: " CARD);
    sim_expect("2 cancelled; run 1 cancelled; 4 on n1:1/g0");
}

TEST(jobs_that_a_pool_could_not_take_ask_for_nothing)
{
    start(3);
    sim_submit("timeout: 3h");
    sim_submit("devices: 2");
    sim_submit("where: model=b");
    expect_actions(MINUTE, "");
    sim_expect_reason(2, "The Slurm pool p takes jobs of up to 2h. The job may take 3h, by its "
                         "timeout.");
}

TEST(allocations_of_several_cards_are_filled_unless_each_takes_one_job)
{
    slurm.spec.devices = 4;
    start(9);
    sim_submit("shards: 3");
    sim_submit("devices: 2");
    expect_actions(0, "sbatch 1; sbatch 2");
    slurm.spec.one_job = true;
    expect_actions(0, "sbatch 3; sbatch 4");
}

TEST(a_pool_that_is_drained_gives_its_allocations_back)
{
    start(2);
    sim_submit("shards: 3");
    expect_actions(0, "sbatch 1; sbatch 2");
    arrive(1, "n1", "n1:1", "g0: " CARD);
    assert_null(sim_set_admin_state("slurm:p", 0, ADMIN_DRAIN));
    expect_actions(POLL, "scancel pending 2");
    sim_expect_state(2, "draining");
    check_and_free(wait_reason_describe(sim_scheduler(), scheduler_job(sim_scheduler(), 3)),
                   "Its device, Big A on n1:1, is draining. Its agent finishes its jobs, and then "
                   "stops. The Slurm pool p is closed. An operator drained it.");
}

/* ---- Failures ---- */

TEST(the_back_off_after_a_failure_doubles_until_a_job_gets_its_verdict)
{
    start(5);
    slurm.refusal = "sbatch: invalid account";
    sim_submit("shards: 3");
    expect_actions(2 * POLL - SECOND, "sbatch fails");
    sim_expect_reason(2, "The Slurm pool p has failed, and will be tried again; 'ci-farm pools' "
                         "says why.");
    expect_actions(SECOND, "sbatch fails");
    slurm.refusal = NULL;
    expect_actions(4 * POLL - SECOND, "");
    expect_actions(POLL, "sbatch 1"); /* only one, to test whether the pool works again */
    arrive(1, "n1", "n1:1", "g0: " CARD);
    sim_submit("shards: 2");
    sim_pass(2);
    expect_actions(0, "sbatch 2; sbatch 3; sbatch 4");
    assert_int_equal(pool()->failures, 0);
    assert_string_equal(pool()->error, "sbatch: invalid account");
}

TEST(a_job_whose_sbatch_gave_no_answer_is_found_and_not_asked_for_twice)
{
    start(5);
    slurm.refusal = "sbatch: socket timed out";
    slurm.loses_the_answer = true;
    sim_submit("");
    expect_actions(5 * MINUTE, "sbatch fails");
    sim_cancel(1);
    expect_actions(0, "scancel pending 1");
}

TEST(allocations_that_fail_together_are_one_failure)
{
    start(5);
    sim_submit("shards: 2");
    expect_actions(POLL, "sbatch 1; sbatch 2");
    set_state(1, "FAILED");
    set_state(2, "FAILED");
    expect_actions(POLL, "");
    assert_int_equal(pool()->failures, 1);
    assert_string_equal(pool()->error, "Slurm job 1 ended as FAILED before its agent joined; see "
                                       "/logs/ci-farm-p-t1.log");
}

TEST(nothing_is_asked_for_or_given_up_while_squeue_fails)
{
    start(5);
    sim_submit("");
    expect_actions(0, "sbatch 1");
    slurm.outage = "squeue: no controller";
    expect_actions(POLL, "");
    sim_submit("");
    expect_actions(HOUR, "");
    assert_int_equal(pool()->allocations.count, 1);
    slurm.outage = NULL;
    expect_actions(POLL, "sbatch 2");
}

TEST(an_allocation_whose_agent_never_joins_is_cancelled)
{
    start(1);
    sim_submit("");
    expect_actions(HOUR, "sbatch 1");
    set_state(1, "RUNNING");
    expect_actions(6 * MINUTE, "");
    expect_actions(2 * POLL, "scancel 1");
    check_contains(pool()->error, "Slurm job 1 runs, but its agent is silent");
}

TEST(cards_of_another_kind_or_more_than_were_asked_for_are_not_used)
{
    start(1);
    sim_submit("");
    expect_actions(0, "sbatch 1");
    arrive(1, "n1", "n1:1", "g0: {model: B}");
    depart(1, "n1:1");
    expect_actions(2 * POLL, "sbatch 2");
    check_contains(pool()->error, "on n1 has no device of the pool's kind, but B (gpu, linux-x86)");
    arrive(2, "n1", "n1:1", "g0: {}, g1: {}");
    expect_actions(0, "");
    check_contains(pool()->error, "Slurm job 2 on n1 shows 2 cards where the pool has devices: 1");
    assert_true(sim_host("n1:1")->lifetime.finishing);
    assert_int_equal(sim_scheduler()->devices.count, 1);
    sim_expect("");
}

TEST(an_allocation_that_idled_while_jobs_waited_is_a_failure)
{
    slurm.spec.devices = 2;
    start(1);
    sim_submit("devices: 2");
    expect_actions(0, "sbatch 1");
    arrive(1, "n1", "n1:1", "g0: {}");
    expect_actions(POLL, "");
    depart(1, "n1:1");
    expect_actions(POLL, "");
    check_contains(pool()->error, "Slurm job 1 on n1 could take none of the waiting jobs");
}

TEST(an_allocation_that_idled_with_no_waiting_jobs_is_not_a_failure)
{
    start(1);
    sim_submit("");
    expect_actions(POLL, "sbatch 1");
    sim_cancel(1);
    arrive(1, "n1", "n1:1", "g0: {}");
    expect_actions(POLL, "");
    depart(1, "n1:1");
    sim_submit("");
    expect_actions(POLL, "sbatch 2");
    assert_null(pool()->error);
}

TEST(the_job_of_an_allocation_that_ends_is_retried_before_the_lease_is_over)
{
    start(1);
    sim_submit("");
    expect_actions(0, "sbatch 1");
    arrive(1, "n1", "n1:1", "g0: " CARD);
    set_state(1, "PREEMPTED");
    expect_actions(3 * POLL, "sbatch 2");
    arrive(2, "n2", "n2:1", "g0: {uuid: U2}");
    sim_expect("2 on n1:1/g0; 2 lost; 2 on n2:1/g0");
}

TEST(after_a_restart_allocations_are_found_again_or_are_over)
{
    add_pool(5);
    add_pending_job(mem_strdup("ci-farm-p-old"), NULL);
    assert_true(autoscaler_restore(&slurm.autoscaler, "p", "old", NULL, sim_now()));
    assert_true(autoscaler_restore(&slurm.autoscaler, "p", "gone", NULL, sim_now()));
    assert_false(autoscaler_restore(&slurm.autoscaler, "removed", "old", NULL, sim_now()));
    autoscaler_start(&slurm.autoscaler, sim_now());
    sim_submit("shards: 2");
    expect_actions(0, "sbatch 2");
    assert_null(pool()->error);
}

/* ---- Expansion and identity ---- */

static void check_one_job_reaches_the_card(const char *settings)
{
    start(1);
    sim_submit(settings);
    expect_actions(0, "sbatch 1");
    arrive(1, "n1", "n1:1", "g0: {model: Big A, uuid: U1, arch: sm_90}, cpu: {type: cpu}");
    sim_submit(settings);
    sim_pass(2);
    sim_pass(4);
    sim_expect("2 on n1:1/g0; 2 passed; run 1 passed; 4 on n1:1/g0; 4 passed; run 3 passed");
}

TEST(a_pool_is_one_kind_before_and_after_its_first_card)
{
    check_one_job_reaches_the_card("each: kind");
}

TEST(a_pool_is_one_device)
{
    check_one_job_reaches_the_card("each: device, where: pool=p");
}

TEST(a_job_follows_the_pool_to_an_attribute_that_was_not_declared)
{
    check_one_job_reaches_the_card("each: arch");
}

TEST(any_card_of_a_pool_matches_its_placeholders_id)
{
    check_one_job_reaches_the_card("where: id=1");
}

TEST(a_pool_counts_beside_the_labs_cards_and_takes_the_overflow_of_its_own_kind)
{
    start(1);
    sim_join("lab", "g0: " CARD);
    sim_submit("");
    expect_actions(0, "sbatch 1");
    arrive(1, "n1", "n1:1", "g0: {model: Big A, uuid: U2, driver: '550'}");
    sim_expect("3 on lab/g0; 2 on n1:1/g0");
    sim_pass(2);
    depart(1, "n1:1");
    expect_actions(POLL, "");
    sim_submit("");
    assert_int_equal(scheduler_run(sim_scheduler(), 4)->jobs.count, 1);
    expect_actions(0, "sbatch 2");
}

TEST(cards_keep_their_ids_and_admin_states_when_allocations_on_a_node_swap_them)
{
    start(2);
    sim_submit("shards: 2");
    expect_actions(0, "sbatch 1; sbatch 2");
    arrive(1, "n1", "n1:1", "u1: {uuid: U1}");
    arrive(2, "n1", "n1:2", "u2: {uuid: U2}");
    sim_pass(2);
    sim_pass(3);
    sim_set_admin_state("n1:1", 2, ADMIN_QUARANTINE);
    depart(1, "n1:1");
    depart(2, "n1:2");
    expect_actions(POLL, "");
    sim_expect_state(3, "offline");
    sim_expect("2 on n1:1/u1; 3 on n1:2/u2; 2 passed; 3 passed; run 1 passed");

    sim_submit("shards: 2");
    expect_actions(0, "sbatch 3; sbatch 4");
    arrive(3, "n1", "n1:1", "u2: {uuid: U2}");
    arrive(4, "n1", "n1:2", "u1: {uuid: U1}");
    sim_expect("5 on n1:1/u2");
    sim_expect_state(2, "quarantined");
    sim_expect_state(3, "busy");
    assert_int_equal(sim_scheduler()->devices.count, 3);
    assert_int_equal(sim_scheduler()->hosts.count, 3);
}

TEST(a_card_goes_to_the_newest_allocation_that_lists_it)
{
    start(2);
    sim_submit("shards: 2");
    expect_actions(0, "sbatch 1; sbatch 2");
    arrive(1, "n1", "n1:1", "u1: {uuid: U1}");
    arrive(2, "n1", "n1:2", "u1: {uuid: U1}");
    sim_expect("2 on n1:1/u1; 2 lost; 2 on n1:2/u1");
    assert_int_equal(sim_host("n1:1")->devices.count, 0);
}

TEST(allocations_on_one_node_each_have_its_cpu)
{
    attributes_set_text(&slurm.spec.attrs, "type", "host");
    start(2);
    sim_submit("where: type=host, shards: 2");
    expect_actions(0, "sbatch 1; sbatch 2");
    arrive(1, "n1", "n1:1", "host: {type: host}");
    arrive(2, "n1", "n1:2", "host: {type: host}");
    sim_expect("2 on n1:1/host; 3 on n1:2/host");
}

TEST(no_other_agent_takes_the_name_of_a_pool_or_its_ephemeral_host)
{
    struct error error;
    start(1);
    sim_join("n1:1", "g0: {model: B}");
    sim_submit("where: pool=p");
    expect_actions(0, "sbatch 1");
    arrive(1, "n1", "n1:2", "g0: {}");
    depart(1, "n1:2");
    assert_null(scheduler_enroll(sim_scheduler(), "n1:2", &error));
    assert_null(scheduler_enroll(sim_scheduler(), "slurm:p", &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            waiting_jobs_get_allocations_up_to_the_cap_and_lose_those_that_they_do_not_need,
            open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            an_allocation_that_started_before_it_could_be_cancelled_is_used, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(jobs_that_a_pool_could_not_take_ask_for_nothing,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            allocations_of_several_cards_are_filled_unless_each_takes_one_job, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(a_pool_that_is_drained_gives_its_allocations_back,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            the_back_off_after_a_failure_doubles_until_a_job_gets_its_verdict, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(
            a_job_whose_sbatch_gave_no_answer_is_found_and_not_asked_for_twice, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(allocations_that_fail_together_are_one_failure,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(nothing_is_asked_for_or_given_up_while_squeue_fails,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(an_allocation_whose_agent_never_joins_is_cancelled,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            cards_of_another_kind_or_more_than_were_asked_for_are_not_used, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(an_allocation_that_idled_while_jobs_waited_is_a_failure,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            an_allocation_that_idled_with_no_waiting_jobs_is_not_a_failure, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(
            the_job_of_an_allocation_that_ends_is_retried_before_the_lease_is_over, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(after_a_restart_allocations_are_found_again_or_are_over,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(a_pool_is_one_kind_before_and_after_its_first_card,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(a_pool_is_one_device, open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            a_job_follows_the_pool_to_an_attribute_that_was_not_declared, open_cluster,
            close_cluster),
        cmocka_unit_test_setup_teardown(any_card_of_a_pool_matches_its_placeholders_id,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            a_pool_counts_beside_the_labs_cards_and_takes_the_overflow_of_its_own_kind,
            open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(
            cards_keep_their_ids_and_admin_states_when_allocations_on_a_node_swap_them,
            open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(a_card_goes_to_the_newest_allocation_that_lists_it,
                                        open_cluster, close_cluster),
        cmocka_unit_test_setup_teardown(allocations_on_one_node_each_have_its_cpu, open_cluster,
                                        close_cluster),
        cmocka_unit_test_setup_teardown(
            no_other_agent_takes_the_name_of_a_pool_or_its_ephemeral_host, open_cluster,
            close_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
