#include "server/analysis/explain/explain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/protocol/device.h"
#include "server/analysis/explain/explain_context.h"
#include "server/analysis/explain/missing_tool_findings.h"
#include "server/db/queries/lookups.h"

/* For the whole run; each job that has failures gets an equal share. */
#define FAILURES_READ 400000
#define LISTING_LIMIT 1000

bool inquiry_covers(const struct inquiry *inquiry, const struct sample *sample)
{
    return !inquiry->job_id || inquiry->job_id == sample->job_id;
}

void inquiry_list(struct inquiry *inquiry, enum listing_name name, const struct sample *sample,
                  int64_t test_id)
{
    struct listing *listing = &inquiry->listings[name];
    json_t *entry = map_get_id(&listing->by_test, test_id);
    if (!entry && listing->by_test.count < LISTING_LIMIT) {
        entry = lookup_test(inquiry->db, test_id);
        json_object_del(entry, "project");
        json_object_set_new(entry, "devices", json_array());
        json_array_append_new(listing->entries, entry);
    }
    /* Past the limit a test is only counted. */
    map_put_id(&listing->by_test, test_id, entry ? entry : json_null());
    json_t *devices = json_object_get(entry, "devices");
    if (devices)
        json_array_append_new(devices, json_integer(sample->device_id));
}

json_t *list_of_keys(json_t *object)
{
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach (object, key, value)
        json_array_append_new(keys, json_text(key));
    return keys;
}

void finding_note(json_t *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = mem_vprintf(format, arguments);
    va_end(arguments);
    if (!json_object_get(finding, "notes"))
        json_object_set_new(finding, "notes", json_array());
    json_array_append_new(json_object_get(finding, "notes"), json_text(note));
    free(note);
}

void sample_spell_device(const struct sample *sample, struct buffer *out)
{
    buffer_printf(out, "#%" PRId64 " %s", sample->device_id, device_name(sample->attrs));
}

static enum listing_name listing_for(const struct failure *failure)
{
    if (failure->status == TEST_FLAKY)
        return LISTING_FLAKY;
    if (failure->notes.marks & MARK_STALE)
        return LISTING_STALE;
    return failure->notes.marks & MARK_EXPECTED ? LISTING_EXPECTED : LISTING_COUNT;
}

/* Whether the failure at index is a fault that has collateral which nobody expected. */
static bool fails_others(const struct vec *failures, size_t index)
{
    const struct test_notes *fault = &((const struct failure *)failures->items[index])->notes;
    if (fault->kind != TRIAGE_DEVICE_FAULT || (fault->marks & MARK_COLLATERAL))
        return false;
    for (size_t i = index + 1; i < failures->count; i++) {
        const struct test_notes *later = &((const struct failure *)failures->items[i])->notes;
        bool is_collateral = later->marks & MARK_COLLATERAL;
        if (!is_collateral && later->kind == TRIAGE_DEVICE_FAULT)
            return false;
        if (is_collateral && later->cause == fault->signature && !(later->marks & MARK_EXPECTED))
            return true;
    }
    return false;
}

/* Returns whether it read them all. */
static bool read_failures(struct inquiry *inquiry, const struct sample *sample, int64_t limit)
{
    struct vec found = {0};
    sample_failures(inquiry->db, sample, limit, &found);
    bool all = (int64_t)found.count < limit && sample->no_device <= limit;
    if (sample->no_device)
        sample_marked(inquiry->db, sample, MARK_NO_DEVICE, limit, &found);
    if (sample->stale)
        sample_marked(inquiry->db, sample, MARK_STALE, limit, &found);
    if (sample->verdict == VERDICT_EMPTY) {
        struct failure *job = failure_make(sample, sample->suite);
        job->status = TEST_FAILED;
        job->notes.marks = MARK_WHOLE_JOB | MARK_UNCOUNTED;
        vec_push(&found, job);
    }
    for (size_t i = 0; i < found.count; i++) {
        struct failure *failure = found.items[i];
        enum listing_name name = listing_for(failure);
        if (name != LISTING_COUNT && inquiry_covers(inquiry, sample))
            inquiry_list(inquiry, name, sample, failure->test_id);
        if (name == LISTING_COUNT || (name == LISTING_EXPECTED && fails_others(&found, i)))
            vec_push(&inquiry->failures, failure);
        else
            free(failure);
    }
    vec_free(&found);
    return all;
}

static bool read_all_failures(struct inquiry *inquiry)
{
    int64_t shares = 0;
    for (size_t i = 0; i < inquiry->samples->count; i++) {
        const struct sample *sample = inquiry->samples->items[i];
        shares += sample->failures_digest || sample->no_device || sample->counts.flaky;
    }
    bool all = true;
    for (size_t i = 0; i < inquiry->samples->count; i++)
        all &= read_failures(inquiry, inquiry->samples->items[i],
                             FAILURES_READ / (shares ? shares : 1) + 1);
    return all;
}

static json_t *jobs_behind(const struct inquiry *inquiry, const struct vec *failures)
{
    json_t *jobs = json_array();
    struct map seen = {0};
    for (size_t i = 0; i < failures->count; i++) {
        const struct sample *sample = ((const struct failure *)failures->items[i])->sample;
        if (inquiry_covers(inquiry, sample) && !map_get_id(&seen, sample->job_id)) {
            map_put_id(&seen, sample->job_id, jobs);
            json_array_append_new(jobs, json_integer(sample->job_id));
        }
    }
    map_free(&seen, NULL);
    return jobs;
}

static json_t *describe_findings(struct inquiry *inquiry)
{
    json_t *findings = causes_find(inquiry);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        struct vec failures = {0};
        causes_resolve(inquiry, finding, &failures);
        json_object_set_new(finding, "jobs", jobs_behind(inquiry, &failures));
        standing_describe(inquiry, &failures, finding);
        last_good_describe(inquiry, &failures, finding);
        spread_describe(inquiry, &failures, finding);
        vec_free(&failures);
    }
    return findings;
}

static json_t *jobs_that_left_devices_unused(const struct inquiry *inquiry)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < inquiry->samples->count; i++) {
        const struct sample *sample = inquiry->samples->items[i];
        if (inquiry_covers(inquiry, sample) && sample->verdict == VERDICT_PASSED &&
            sample->left_device_unused)
            json_array_append_new(
                jobs, json_pack("{s:I, s:s, s:{s:I, s:O}}", "job", (json_int_t)sample->job_id,
                                "suite", sample->suite, "device", "id",
                                (json_int_t)sample->device_id, "attrs", sample->attrs));
    }
    return jobs;
}

static json_t *unjudged_jobs(const struct inquiry *inquiry, int64_t run_id)
{
    json_t *jobs = lookup_unjudged_jobs(inquiry->db, run_id);
    for (size_t i = json_array_size(jobs); inquiry->job_id && i-- > 0;) {
        if (json_get_int(json_array_get(jobs, i), "job") != inquiry->job_id)
            json_array_remove(jobs, i);
    }
    return jobs;
}

static void move_listings(struct inquiry *inquiry, json_t *answer)
{
    json_t *totals = json_object();
    for (size_t i = 0; i < LISTING_COUNT; i++) {
        struct listing *listing = &inquiry->listings[i];
        json_object_set_new(answer, FINDINGS_LISTINGS[i].key, listing->entries);
        json_set_int(totals, FINDINGS_LISTINGS[i].key, (int64_t)listing->by_test.count);
        map_free(&listing->by_test, NULL);
    }
    json_object_set_new(answer, "totals", totals);
}

json_t *explain_run(struct db *db, const struct query_parameters *parameters)
{
    json_t *answer = lookup_run(db, parameters->id);
    if (!answer)
        return NULL;
    int64_t run_id = json_get_int(answer, "run");
    bool dirty = json_get_bool(answer, "dirty");
    struct inquiry inquiry = {
        .db = db,
        .past = {db, json_get_text(answer, "main_branch")},
        .job_id = run_id == parameters->id ? 0 : parameters->id,
        .commit = dirty ? NULL : json_get_text(answer, "commit"),
        .dirty = dirty,
        .claims = json_object(),
    };
    inquiry.samples = past_samples(&inquiry.past, run_id);
    for (size_t i = 0; i < LISTING_COUNT; i++)
        inquiry.listings[i].entries = json_array();

    if (inquiry.job_id)
        json_set_int(answer, "job", inquiry.job_id);
    if (!read_all_failures(&inquiry))
        json_set_bool(answer, "truncated", true);
    json_object_set_new(answer, "findings", describe_findings(&inquiry));
    missing_tool_findings_add(&inquiry, run_id, json_object_get(answer, "findings"));
    json_object_set_new(answer, "baselines", changes_find(&inquiry));
    move_listings(&inquiry, answer);
    json_object_set_new(answer, "device_unused", jobs_that_left_devices_unused(&inquiry));
    json_object_set_new(answer, "unjudged", unjudged_jobs(&inquiry, run_id));

    causes_free(&inquiry);
    failures_free(&inquiry.failures);
    past_free(&inquiry.past);
    json_decref(inquiry.claims);
    json_decref(inquiry.fleet);
    return answer;
}
