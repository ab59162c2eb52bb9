#include "server/analysis/explain/steps.h"

#include "common/util/text.h"
#include "server/db/queries/lookups.h"

#define HOSTS_NAMED 5

/* hosts is a JSON object that serves as a set. */
static void name_hosts(json_t *finding, json_t *hosts, const char *suffix)
{
    struct buffer names = {0};
    json_t *list = explain_object_keys(hosts);
    size_t count = json_array_size(list);
    for (size_t i = 0; i < count && i < HOSTS_NAMED; i++) {
        buffer_separate(&names, ", ");
        buffer_add(&names, json_string_value(json_array_get(list, i)));
    }
    if (count > HOSTS_NAMED)
        buffer_printf(&names, " and %zu more", count - HOSTS_NAMED);
    explain_add_note(finding, "It is missing on the host%s %s.%s", text_plural((int64_t)count),
                     names.data, suffix);
    json_object_set_new(finding, "hosts", list);
    buffer_free(&names);
}

static void add_to_finding(json_t *finding, const struct map *hosts_by_job)
{
    json_t *hosts = json_object();
    const json_t *jobs = json_object_get(finding, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        json_object_update(hosts,
                           map_get_id(hosts_by_job, json_integer_value(json_array_get(jobs, i))));
    if (json_object_size(hosts))
        name_hosts(finding, hosts, "");
    json_decref(hosts);
}

/* Creates a finding from what the attempt's log says is missing, or from the attempt's reason. */
static json_t *start_finding(struct db *db, const json_t *attempt)
{
    json_t *row = lookup_missing_tool_failure(db, json_get_int(attempt, "attempt"));
    json_t *finding =
        json_pack("{s:s, s:[], s:[], s:[], s:{}}", "kind", TRIAGE_KIND_NAMES[TRIAGE_MISSING_MODULE],
                  "tests", "signatures", "jobs", "hosts");
    struct triage triage;
    failure_triage_texts(TEST_FAILED, row, &triage);
    json_set_text(finding, "text", row ? triage.sentence : json_get_text(attempt, "reason"));
    json_set_text(finding, "evidence", row && *triage.evidence ? triage.evidence : NULL);
    json_set_text(finding, "next", "install it there, or exclude the host with 'where'");
    json_decref(row);
    return finding;
}

/* Jobs that moved to another host get one finding for each suite. */
static void add_moved_job(struct db *db, json_t *by_suite, const json_t *attempt)
{
    const char *suite = json_get_text(attempt, "suite");
    if (!json_object_get(by_suite, suite))
        json_object_set_new(by_suite, suite, start_finding(db, attempt));
    json_t *finding = json_object_get(by_suite, suite);
    json_t *jobs = json_object_get(finding, "jobs");
    json_t *job = json_object_get(attempt, "job");
    if (!json_equal(job, json_array_get(jobs, json_array_size(jobs) - 1)))
        json_array_append(jobs, job);
    json_set_bool(json_object_get(finding, "hosts"), json_get_text(attempt, "host"), true);
}

static void release_json(void *json)
{
    json_decref(json);
}

void missing_tool_findings_add(struct explain_context *context, int64_t run_id, json_t *findings)
{
    struct map hosts_by_job = {0};
    json_t *moved = json_object();
    json_t *attempts = lookup_missing_tool_attempts(context->db, run_id, context->job_id);
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        int64_t job = json_get_int(attempt, "job");
        if (!json_get_bool(attempt, "final")) {
            add_moved_job(context->db, moved, attempt);
            continue;
        }
        if (!map_get_id(&hosts_by_job, job))
            map_put_id(&hosts_by_job, job, json_object());
        json_set_bool(map_get_id(&hosts_by_job, job), json_get_text(attempt, "host"), true);
    }
    for (size_t i = 0; i < json_array_size(findings); i++)
        add_to_finding(json_array_get(findings, i), &hosts_by_job);

    const char *suite;
    json_t *finding;
    json_object_foreach (moved, suite, finding) {
        name_hosts(finding, json_object_get(finding, "hosts"),
                   " The jobs were sent to another host.");
        json_array_append(findings, finding);
    }
    json_decref(attempts);
    json_decref(moved);
    map_free(&hosts_by_job, release_json);
}
