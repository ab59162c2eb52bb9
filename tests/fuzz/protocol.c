/* What agents and the server tell each other, and what the scheduler makes of it. */
#include "common/util/units.h"
#include "server/analysis/annotate.h"
#include "server/scheduler/scheduler.h"
#include "tests/fuzz/fuzz.h"

#define LEASE MINUTE
/* A story's cost is its events times its jobs, so it has few of each. */
#define EVENT_LIMIT 64
#define JOB_LIMIT 64

/* Releases both. */
static void check_equal(json_t *written, json_t *again)
{
    REQUIRE(json_equal(written, again));
    json_decref(written);
    json_decref(again);
}

static void check_assignment(const struct assignment *assignment)
{
    struct assignment again;
    struct error error;
    for (size_t i = 0; i < assignment->device_count; i++)
        REQUIRE(assignment->devices[i].key);
    json_t *written = assignment_to_json(assignment);
    REQUIRE(assignment_from_json(&again, written, &error));
    check_equal(written, assignment_to_json(&again));
    assignment_free(&again);
}

static void check_outcome(const struct outcome *outcome)
{
    struct outcome again;
    struct error error;
    json_t *written = outcome_to_json(outcome);
    REQUIRE(outcome_from_json(&again, written, &error));
    check_equal(written, outcome_to_json(&again));
}

static void check_poll(const struct sync_poll *poll)
{
    struct sync_poll again;
    struct error error;
    json_t *written = sync_poll_to_json(poll);
    REQUIRE(sync_poll_from_json(&again, written, &error));
    check_equal(written, sync_poll_to_json(&again));
    sync_poll_free(&again);
}

/* As whichever message it is taken for, it is written and read again without change. */
static void fuzz_message(struct input input)
{
    struct assignment assignment;
    struct outcome outcome;
    struct sync_poll poll;
    struct error error = {0};
    json_t *json = fuzz_json(input);
    if (!json)
        return;
    if (fuzz_accepted(assignment_from_json(&assignment, json, &error), &error))
        check_assignment(&assignment);
    assignment_free(&assignment);
    if (fuzz_accepted(outcome_from_json(&outcome, json, &error), &error))
        check_outcome(&outcome);
    if (fuzz_accepted(sync_poll_from_json(&poll, json, &error), &error))
        check_poll(&poll);
    sync_poll_free(&poll);
    json_decref(json);
}

static bool read_results(struct results *results, struct input input)
{
    struct error error = {0};
    FILE *in = mem_check(fdopen(fuzz_file(input), "r"));
    bool ok = fuzz_accepted(results_read(results, in, &error), &error);
    fclose(in);
    return ok;
}

static void fuzz_results(struct input input)
{
    struct results results = {0};
    if (read_results(&results, input))
        fuzz_check_results(&results);
    results_free(&results);
}

/* ---- The scheduler ---- */

struct story {
    struct scheduler *scheduler;
    struct host *host; /* that speaks */
    struct instant now;
    struct results results; /* for the next finish */
};

static struct attempt *attempt_numbered(const struct story *story, char digit)
{
    const struct vec *attempts = &story->host->attempts;
    return attempts->count ? attempts->items[(unsigned char)digit % attempts->count] : NULL;
}

static void take_poll(struct story *story, struct input line)
{
    struct sync_poll poll;
    struct error error;
    json_t *json = fuzz_json(line);
    if (sync_poll_from_json(&poll, json, &error)) {
        /* No fuzzer would guess a token, so one character stands for one of the host's. */
        for (size_t i = 0; i < poll.attempt_count; i++) {
            const struct attempt *attempt = attempt_numbered(story, *poll.attempts[i].token);
            if (attempt && strlen(poll.attempts[i].token) == 1)
                poll.attempts[i].token = attempt->token.hex;
        }
        scheduler_sync(story->scheduler, story->host, &poll, story->now);
    }
    sync_poll_free(&poll);
    json_decref(json);
}

static void take_result(struct story *story, struct input line)
{
    read_results(&story->results, line);
}

static void take_finish(struct story *story, struct input line)
{
    struct outcome outcome;
    struct error error;
    struct attempt *attempt = attempt_numbered(story, (char)line.length);
    json_t *json = fuzz_json(line);
    if (attempt && outcome_from_json(&outcome, json, &error)) {
        annotate_results(&story->results, outcome.process_per_test);
        scheduler_finish(story->scheduler, attempt, &outcome, &story->results, story->now);
    }
    results_free(&story->results);
    json_decref(json);
}

static void take_submission(struct story *story, struct input line)
{
    struct run_spec spec;
    struct error error = {0};
    json_t *json = fuzz_json(line);
    if (json && fuzz_accepted(run_spec_from_json(&spec, json, &error), &error)) {
        size_t jobs = story->scheduler->jobs.count;
        for (size_t i = 0; i < spec.suite_count; i++)
            jobs += (size_t)spec.suites[i].shards;
        if (jobs <= JOB_LIMIT)
            fuzz_accepted(scheduler_submit(story->scheduler, &spec, story->now, &error) != NULL,
                          &error);
        run_spec_free(&spec);
    }
    json_decref(json);
}

static void take_host(struct story *story, struct input line)
{
    story->host = scheduler_host(story->scheduler, 1 + (*line.text & 1));
}

static void take_disconnect(struct story *story, struct input line)
{
    (void)line;
    scheduler_disconnect(story->scheduler, story->host, story->now);
}

static void take_cancel(struct story *story, struct input line)
{
    (void)line;
    struct run *run = map_next(&story->scheduler->runs, &(struct map_cursor){0});
    if (run)
        scheduler_cancel(story->scheduler, run, story->now);
}

/* Half a lease passes for each character. */
static void take_wait(struct story *story, struct input line)
{
    story->now.steady += (int64_t)line.length * LEASE / 2;
    story->now.wall += (int64_t)line.length * LEASE / 2;
    scheduler_tick(story->scheduler, story->now);
}

static const struct {
    char letter;
    void (*take)(struct story *story, struct input line);
} EVENTS[] = {
    {'P', take_poll}, {'R', take_result},     {'F', take_finish}, {'S', take_submission},
    {'H', take_host}, {'D', take_disconnect}, {'C', take_cancel}, {'W', take_wait},
};

/* An agent must be able to read whatever it is given, and a user why a job waits. */
static void settle(struct story *story)
{
    struct sync_reply sent = scheduler_desired_state(story->host), received;
    json_t *json = sync_reply_to_json(&sent);
    REQUIRE(sync_reply_from_json(&received, json));
    for (size_t i = 0; i < received.attempt_count; i++)
        REQUIRE(!received.attempts[i].malformed);
    sync_reply_free(&received);
    sync_reply_free(&sent);
    json_decref(json);
    scheduler_clear_effects(story->scheduler);

    struct map_cursor cursor = {0};
    for (const struct job *job; (job = map_next(&story->scheduler->jobs, &cursor));) {
        if (job->state == WORK_QUEUED)
            free(wait_reason_describe(story->scheduler, job));
    }
}

/* Once every run is cancelled and every lease is over, nothing may be left. */
static void wind_up(struct story *story)
{
    for (size_t left = story->scheduler->runs.count; left > 0; left--) {
        take_cancel(story, (struct input){0});
        settle(story);
    }
    take_wait(story, (struct input){"...", 3});
    settle(story);
    REQUIRE(!story->scheduler->runs.count && !story->scheduler->jobs.count &&
            !story->scheduler->attempts.count);
    for (size_t i = 0; i < story->scheduler->devices.count; i++)
        REQUIRE(((const struct device *)story->scheduler->devices.items[i])->busy == 0);
}

/* An event a line: a letter from EVENTS, and what it takes. */
static void fuzz_scheduler(struct input input)
{
    struct error error;
    struct digest secret = digest_of("", 0);
    struct story story = {scheduler_open(LEASE, &secret), .now = {0, DAY}};
    story.host = scheduler_enroll(story.scheduler, "a", &error);
    scheduler_enroll(story.scheduler, "b", &error);
    for (int count = 0; input.length && count < EVENT_LIMIT; count++) {
        const char *line = fuzz_line(&input);
        for (size_t i = 0; i < ARRAY_SIZE(EVENTS); i++) {
            if (*line == EVENTS[i].letter)
                EVENTS[i].take(&story, (struct input){line + 1, strlen(line + 1)});
        }
        settle(&story);
    }
    wind_up(&story);
    results_free(&story.results);
    scheduler_close(story.scheduler);
}

const struct target PROTOCOL_TARGETS[] = {
    {"message", fuzz_message},
    {"results", fuzz_results},
    {"scheduler", fuzz_scheduler},
    {0},
};
