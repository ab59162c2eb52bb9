/*
 * Sends the runs of synthetic_lab.h through the real scheduler, on a simulated clock.
 *
 *     generate-history store FILE RESULTS PER_DAY   stores a history that ends now
 *     generate-history print RESULTS                prints the agents' requests to finish each job
 */
#include <inttypes.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/analysis/annotate.h"
#include "server/db/store.h"
#include "tests/bench/synthetic_lab.h"

#define HOSTS (2 * SYNTHETIC_KINDS)
#define RESULTS_PER_COMMIT 100000

struct lab {
    struct scheduler *scheduler;
    uv_loop_t loop;
    struct store *store; /* NULL to print */
    struct instant now;
    int64_t polls;
    int64_t uncommitted;
};

static void save_effects(struct lab *lab)
{
    if (lab->store)
        store_save_effects(lab->store, &lab->scheduler->effects, lab->now.wall);
    scheduler_clear_effects(lab->scheduler);
}

static void await_store(struct lab *lab)
{
    while (store_is_busy(lab->store))
        uv_run(&lab->loop, UV_RUN_ONCE);
}

/* The results for the next commit are generated while this one is being written. */
static void commit(struct lab *lab)
{
    await_store(lab);
    store_commit(lab->store, NULL, NULL);
    lab->uncommitted = 0;
}

static void enroll_hosts(struct lab *lab)
{
    for (int i = 0; i < HOSTS; i++) {
        struct error error;
        char name[32];
        snprintf(name, sizeof(name), "node-%02d", i + 1);
        if (!scheduler_enroll(lab->scheduler, name, &error))
            log_fatal("%s", error.message);
    }
}

static void report_inventories(struct lab *lab, int64_t days_ago)
{
    lab->polls++;
    struct digest digest = digest_of(&lab->polls, sizeof(lab->polls));
    for (int i = 0; i < HOSTS; i++) {
        struct inventory_report inventory;
        struct error error;
        json_t *json = synthetic_lab_inventory(i / 2, days_ago);
        if (!inventory_report_from_json(&inventory, json, &error))
            log_fatal("%s", error.message);
        struct sync_poll poll = {.start_id = "1",
                                 .sequence = lab->polls,
                                 .inventory_digest = digest.hex,
                                 .inventory = &inventory};
        scheduler_sync(lab->scheduler, scheduler_host(lab->scheduler, i + 1), &poll, lab->now);
        inventory_report_free(&inventory);
        json_decref(json);
    }
    save_effects(lab);
}

static struct outcome outcome_of(const struct results *results)
{
    struct outcome outcome = {.ending = ENDING_EXITED, .report = REPORT_COMPLETE};
    outcome.exit_status = results_count(results).failed > 0;
    for (size_t i = 0; i < results->tests.count; i++)
        outcome.duration += ((struct test_result *)results->tests.items[i])->microseconds;
    outcome.duration /= 1000;
    return outcome;
}

/* Prints a line that names the job, then the request body, then an empty line. */
static void print_finish(const struct job *job, const struct outcome *outcome,
                         const struct results *results)
{
    json_t *json = outcome_to_json(outcome);
    const struct run_spec *spec = &job->run->spec;
    printf("%" PRId64 " %s %s %s %s\n", job->run->id, spec->project, spec->branch, spec->commit,
           job->suite->name);
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    for (size_t i = 0; i < results->tests.count; i++)
        test_result_write(results->tests.items[i], stdout);
    putchar('\n');
    json_decref(json);
}

/* Finishes the attempt with the same steps as server/api/finish.c. */
static void finish(struct lab *lab, struct attempt *attempt, int64_t age)
{
    const struct job *job = attempt->job;
    struct results results = {0};
    json_t *attrs = attributes_to_json(&attempt->device->attrs);
    synthetic_lab_results(age, job->suite->name, job->shard, synthetic_lab_kind_of(attrs),
                          &results);
    json_decref(attrs);
    struct outcome outcome = outcome_of(&results);
    if (!lab->store)
        print_finish(job, &outcome, &results);
    lab->uncommitted += (int64_t)results.tests.count;
    lab->now.wall += SECOND;
    annotate_results(&results, false);
    scheduler_finish(lab->scheduler, attempt, &outcome, &results, lab->now);
    if (lab->store)
        store_save_results(lab->store, job, attempt, &results);
    results_free(&results);
    save_effects(lab);
}

static void generate_run(struct lab *lab, int64_t age)
{
    struct error error;
    struct run_spec spec;
    json_t *job_file = synthetic_lab_job_file(age);
    const struct run *run = run_spec_from_json(&spec, job_file, &error)
                                ? scheduler_submit(lab->scheduler, &spec, lab->now, &error)
                                : NULL;
    if (!run)
        log_fatal("%s", error.message);
    char *text = json_to_text(job_file);
    if (lab->store)
        store_save_submission(lab->store, run->id, text, NULL);
    free(text);
    json_decref(job_file);
    save_effects(lab);
    /* Jobs do not end in the order in which they began. */
    while (lab->scheduler->attempts.count)
        finish(lab, map_next(&lab->scheduler->attempts, &(struct map_cursor){0}), age);
    if (lab->scheduler->runs.count)
        log_fatal("no device takes the jobs of a run");
}

static void generate(struct lab *lab, int64_t results, int64_t per_day)
{
    int64_t runs = 0, remaining = 0, end = clock_wall(), day = -1;
    while (remaining < results)
        remaining += synthetic_lab_result_count(runs++);
    enroll_hosts(lab);
    for (int64_t age = runs - 1; age >= 0; age--) {
        lab->now.wall = end - MINUTE - remaining * DAY / per_day;
        if (day != remaining / per_day)
            report_inventories(lab, day = remaining / per_day);
        generate_run(lab, age);
        remaining -= synthetic_lab_result_count(age);
        if (lab->store && lab->uncommitted >= RESULTS_PER_COMMIT)
            commit(lab);
    }
}

static void store(struct lab *lab, const char *path, int64_t results, int64_t per_day)
{
    struct error error;
    uv_loop_init(&lab->loop);
    lab->store = store_open(&lab->loop, path, &error);
    if (!lab->store)
        log_fatal("%s", error.message);
    generate(lab, results, per_day);
    commit(lab);
    await_store(lab);
    store_close(lab->store);
    loop_finish(&lab->loop);
}

static bool read_count(const char *text, int64_t *count)
{
    return text_to_int(text, count) && *count > 0 && *count < INT64_MAX / DAY;
}

int main(int argc, char **argv)
{
    int64_t results, per_day;
    log_init("generate-history");
    digest_init();
    struct digest secret = digest_random();
    struct lab lab = {scheduler_open(MINUTE, &secret)};
    if (argc == 5 && text_equal(argv[1], "store") && read_count(argv[3], &results) &&
        read_count(argv[4], &per_day))
        store(&lab, argv[2], results, per_day);
    else if (argc == 3 && text_equal(argv[1], "print") && read_count(argv[2], &results))
        generate(&lab, results, results);
    else
        log_fatal("give 'store FILE RESULTS PER_DAY' or 'print RESULTS'");
    scheduler_close(lab.scheduler);
    return 0;
}
