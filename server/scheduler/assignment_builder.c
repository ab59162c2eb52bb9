#include "server/scheduler/assignment_builder.h"

#include <inttypes.h>

#include "common/protocol/assignment.h"
#include "common/util/text.h"
#include "server/scheduler/runs/git_commits.h"
#include "server/scheduler/verdict/reruns.h"

/* Makes value, which may be NULL, last as long as keeper. */
static json_t *kept(json_t *keeper, json_t *value)
{
    json_array_append_new(keeper, value);
    return value;
}

static json_t *list_of(const struct strings *strings)
{
    json_t *list = strings->count ? json_array() : NULL;
    for (size_t i = 0; i < strings->count; i++)
        json_array_append_new(list, json_text(strings->items[i]));
    return list;
}

static json_t *describe_companions(const struct attempt *attempt)
{
    json_t *list = attempt->companions.count ? json_array() : NULL;
    for (size_t i = 0; i < attempt->companions.count; i++) {
        const struct device *device = attempt->companions.items[i];
        json_array_append_new(
            list, json_pack("{s:I,s:s}", "id", (json_int_t)device->id, "key", device->key));
    }
    return list;
}

static const struct job *find_maker(const struct job *job, const char *input)
{
    for (size_t i = 0; i < job->run->jobs.count; i++) {
        const struct job *maker = job->run->jobs.items[i];
        if (text_equal(maker->artifacts, input) && vec_contains(&job->suite->needed, maker->suite))
            return maker;
    }
    return NULL;
}

static bool has_siblings(const struct job *job, const struct suite_spec *needed)
{
    for (size_t i = 0; i < job->suite->needed.count; i++) {
        const struct suite_spec *other = job->suite->needed.items[i];
        if (other != needed && text_equal(other->base_name, needed->base_name))
            return true;
    }
    return needed->shards > 1;
}

/* The inputs that come from one of several variants or shards of a suite. */
static json_t *describe_siblings(const struct job *job)
{
    json_t *list = job->inputs.count > 1 ? json_array() : NULL;
    for (size_t i = 0; list && i < job->inputs.count; i++) {
        const struct job *maker = find_maker(job, job->inputs.items[i]);
        if (maker && has_siblings(job, maker->suite))
            json_array_append_new(list, json_pack("{s:I,s:s,s:o}", "input", (json_int_t)i, "suite",
                                                  maker->suite->base_name, "maker",
                                                  json_sprintf("'%s' (job %" PRId64 ")",
                                                               maker->suite->name, maker->id)));
    }
    return list;
}

json_t *briefing_for(const struct attempt *attempt)
{
    const struct job *job = attempt->job;
    const struct suite_spec *suite = job->suite;
    const struct run_spec *spec = &job->run->spec;
    const struct git_source *git = git_commits_source(spec, suite);
    const char *commit = git_commits_find(job->run->git_commits, git);
    json_t *keeper = json_array();
    json_t *env = kept(keeper, json_object());
    json_object_update(env, spec->env);
    json_object_update(env, suite->env);

    json_t *json = legacy_assignment_to_json(&(struct legacy_assignment){
        .attempt_id = attempt->id,
        .token = attempt->token.hex,
        .run_id = job->run->id,
        .job_id = job->id,
        .number = attempt->number,
        .project = spec->project,
        .suite = suite->name,
        .commit = commit ? commit : spec->commit,
        .source = git ? NULL : spec->source,
        .git_url = git ? git->url : NULL,
        .git_revision = git_commits_revision(job),
        .untrusted = spec->untrusted,
        .device_id = attempt->device->id,
        .device_key = attempt->device->key,
        .more_devices = kept(keeper, describe_companions(attempt)),
        .run = suite->run,
        .builtin = suite->builtin,
        .env = env,
        .reports = kept(keeper, list_of(&suite->reports)),
        .exit_status_only = suite->exit_status_only,
        .excuses_failures = suite->expectations.count || suite->reruns,
        .allow_sanitizer_errors = suite->allow_sanitizer_errors,
        .failed_tests =
            job->earlier ? kept(keeper, reruns_failed_tests(job->earlier, attempt->device->attrs))
                         : NULL,
        .inputs = kept(keeper, list_of(&job->inputs)),
        .siblings = kept(keeper, describe_siblings(job)),
        .artifacts = kept(keeper, list_of(&suite->artifacts)),
        .caches = kept(keeper, list_of(&suite->caches)),
        .secret_names = spec->untrusted ? NULL : kept(keeper, list_of(&suite->secrets)),
        .workspace = suite->workspace,
        .timeout = suite->timeout,
        .shard = job->shard,
        .shards = suite->shards,
    });
    json_decref(keeper);
    return json;
}
