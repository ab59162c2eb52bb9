#include "common/protocol/legacy_assignment.h"

#include "common/util/digest.h"

json_t *legacy_assignment_to_json(const struct legacy_assignment *assignment)
{
    json_t *json = json_object();
    json_set_int(json, "attempt_id", assignment->attempt_id);
    json_set_text(json, "token", assignment->token);
    json_set_int(json, "run_id", assignment->run_id);
    json_set_int(json, "job_id", assignment->job_id);
    json_set_int(json, "number", assignment->number);
    json_set_text(json, "project", assignment->project);
    json_set_text(json, "suite", assignment->suite);
    json_set_text(json, "commit", assignment->commit);
    json_set_text(json, "source", assignment->source);
    json_set_int(json, "device_id", assignment->device_id);
    json_set_text(json, "device_key", assignment->device_key);
    json_set_text(json, "builtin", assignment->builtin);
    json_set_int(json, "timeout_ms", assignment->timeout);
    json_set_int(json, "shard", assignment->shard);
    json_set_int(json, "shards", assignment->shards);
    /* jansson sets nothing for NULL. */
    json_object_set(json, "run", assignment->run);
    json_object_set(json, "env", assignment->env);
    json_object_set(json, "reports", assignment->reports);
    json_object_set(json, "failed_tests", assignment->failed_tests);
    json_set_bool(json, "exit_status_only", assignment->exit_status_only);
    json_set_bool(json, "allow_sanitizer_errors", assignment->allow_sanitizer_errors);
    json_set_bool(json, "excuses_failures", assignment->excuses_failures);
    json_object_set(json, "more_devices", assignment->more_devices);
    json_object_set(json, "inputs", assignment->inputs);
    json_object_set(json, "siblings", assignment->siblings);
    json_object_set(json, "artifacts", assignment->artifacts);
    json_object_set(json, "caches", assignment->caches);
    json_object_set(json, "secret_names", assignment->secret_names);
    json_set_text(json, "workspace", assignment->workspace);
    json_set_text(json, "git_url", assignment->git_url);
    json_set_text(json, "git_revision", assignment->git_revision);
    json_set_bool(json, "untrusted", assignment->untrusted);
    return json;
}

bool legacy_assignment_from_json(struct legacy_assignment *assignment, const json_t *json, struct error *error)
{
    *assignment = (struct legacy_assignment){
        .attempt_id = json_get_int(json, "attempt_id"),
        .token = json_get_text(json, "token"),
        .run_id = json_get_int(json, "run_id"),
        .job_id = json_get_int(json, "job_id"),
        .number = json_get_int(json, "number"),
        .project = json_get_text(json, "project"),
        .suite = json_get_text(json, "suite"),
        .commit = json_get_text(json, "commit"),
        .source = json_get_text(json, "source"),
        .device_id = json_get_int(json, "device_id"),
        .device_key = json_get_text(json, "device_key"),
        .run = json_object_get(json, "run"),
        .builtin = json_get_text(json, "builtin"),
        .env = json_object_get(json, "env"),
        .reports = json_object_get(json, "reports"),
        .exit_status_only = json_get_bool(json, "exit_status_only"),
        .allow_sanitizer_errors = json_get_bool(json, "allow_sanitizer_errors"),
        .excuses_failures = json_get_bool(json, "excuses_failures"),
        .failed_tests = json_object_get(json, "failed_tests"),
        .more_devices = json_object_get(json, "more_devices"),
        .inputs = json_object_get(json, "inputs"),
        .siblings = json_object_get(json, "siblings"),
        .artifacts = json_object_get(json, "artifacts"),
        .caches = json_object_get(json, "caches"),
        .secret_names = json_object_get(json, "secret_names"),
        .workspace = json_get_text(json, "workspace"),
        .git_url = json_get_text(json, "git_url"),
        .git_revision = json_get_text(json, "git_revision"),
        .untrusted = json_get_bool(json, "untrusted"),
        .timeout = json_get_int(json, "timeout_ms"),
        .shard = json_get_int(json, "shard"),
        .shards = json_get_int(json, "shards"),
    };
    bool valid = assignment->attempt_id > 0 && digest_is_valid(assignment->token) &&
                 assignment->project && assignment->suite && assignment->device_key &&
                 assignment->timeout > 0 &&
                 (!assignment->source || digest_is_valid(assignment->source)) &&
                 (!assignment->git_url || assignment->git_revision);
    for (size_t i = 0; i < json_array_size(assignment->inputs); i++)
        valid &= digest_is_valid(json_string_value(json_array_get(assignment->inputs, i)));
    return valid || error_set(error, ERROR_INVALID, "the assignment is malformed");
}

size_t assignment_device_count(const struct legacy_assignment *assignment)
{
    return 1 + json_array_size(assignment->more_devices);
}

const char *assignment_device_key(const struct legacy_assignment *assignment, size_t index)
{
    return index ? json_get_text_or(json_array_get(assignment->more_devices, index - 1), "key", "")
                 : assignment->device_key;
}

int64_t assignment_device_id(const struct legacy_assignment *assignment, size_t index)
{
    return index ? json_get_int(json_array_get(assignment->more_devices, index - 1), "id")
                 : assignment->device_id;
}
