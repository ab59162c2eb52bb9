#include "server/triggers/trigger.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "server/db/tables/triggers.h"

/* No branch can have a colon in its name, so none can be taken for a pull request, or it for one.
 */
#define PULL_BRANCH "pull:%" PRId64

static void add(struct automation *automation, struct stored_trigger *trigger, const char *detail)
{
    char *key = mem_printf("%s %s %s", trigger->origin, trigger->branch, detail);
    trigger->key = key;
    store_add_trigger(automation->store, trigger, clock_wall());
    automation_wake(automation, trigger->project);
    free(key);
}

void trigger_add_push(struct automation *automation, const struct registered_project *project,
                      const char *branch, const char *commit, bool delivered)
{
    char *ref = mem_printf(BRANCH_PREFIX "%s", branch);
    struct stored_trigger trigger = {project->name, ORIGIN_PUSH, branch, ref, commit};
    trigger.delivered = delivered;
    add(automation, &trigger, commit);
    free(ref);
}

void trigger_add_scheduled(struct automation *automation, const struct registered_project *project,
                           const struct schedule *schedule)
{
    char *ref = mem_printf(BRANCH_PREFIX "%s", schedule->branch);
    json_t *holder = json_object();
    json_set_strings(holder, "suites", &schedule->suites);
    char *suites = json_to_text(json_object_get(holder, "suites"));
    struct stored_trigger trigger = {project->name, ORIGIN_SCHEDULE, schedule->branch, ref};
    trigger.suites = suites;
    add(automation, &trigger, suites);
    json_decref(holder);
    free(suites);
    free(ref);
}

/* The head is fetched from the project's own repository, whatever the payload says of a fork. */
static char *take_pull(struct automation *automation, const struct registered_project *project,
                       const struct forge *forge, const struct forge_event *event)
{
    char *origin = mem_printf(ORIGIN_PULL "%" PRId64, event->number);
    char *branch = mem_printf(PULL_BRANCH, event->number);
    char *ref = mem_printf("%s/%" PRId64 "/head", forge->pull_refs, event->number);
    struct stored_trigger trigger = {
        project->name,
        origin,
        branch,
        ref,
        event->commit,
        .untrusted = event->from_fork,
        .author = event->author,
        .delivered = true,
    };
    bool closed = event->kind == EVENT_PULL_CLOSED;
    if (closed)
        store_remove_unapproved_triggers(automation->store, project->name, branch);
    else
        add(automation, &trigger, event->commit);
    char *outcome = closed ? mem_printf("taken: %s is closed", origin)
                           : mem_printf("taken: %s at %.12s", origin, event->commit);
    free(ref);
    free(branch);
    free(origin);
    return outcome;
}

/* An organisation's webhook speaks for all its repositories. GitLab's may be set as a number. */
static bool is_for_another(const struct project_settings *settings, const struct forge_event *event)
{
    return settings->repository && event->repository && strchr(settings->repository, '/') &&
           strcasecmp(settings->repository, event->repository) != 0;
}

char *trigger_handle_event(struct automation *automation, const struct registered_project *project,
                         const struct forge *forge, const struct forge_event *event)
{
    const struct project_settings *settings = &project->settings;
    if (event->kind == EVENT_IGNORED)
        return mem_printf("ignored: %s", event->why);
    if (is_for_another(settings, event))
        return mem_printf("ignored: it is for %.200s, and the project's repository is %s",
                          event->repository, settings->repository);
    if (event->kind != EVENT_PUSH)
        return take_pull(automation, project, forge, event);
    if (!branch_matches(&settings->branches, event->branch))
        return mem_printf("ignored: %s is not among the project's branches", event->branch);
    trigger_add_push(automation, project, event->branch, event->commit, true);
    return mem_printf("taken: %s at %.12s", event->branch, event->commit);
}

static bool check_suite(const struct run_spec *spec, const char *name, struct error *error)
{
    for (size_t i = 0; i < spec->suite_count; i++) {
        if (text_equal(spec->suites[i].base_name, name))
            return true;
    }
    error_set(error, ERROR_INVALID, "the schedule names '%s', which is no suite of the job file",
              name);
    return run_spec_suggest(spec, name, error);
}

static void add_needs(const struct run_spec *spec, const char *name, struct strings *wanted)
{
    for (size_t i = 0; i < spec->suite_count; i++) {
        const struct suite_spec *suite = &spec->suites[i];
        for (size_t j = 0; j < suite->needed.count && text_equal(suite->base_name, name); j++) {
            const struct suite_spec *needed = suite->needed.items[j];
            if (!strings_contain(wanted, needed->base_name))
                strings_add(wanted, needed->base_name);
        }
    }
}

/* Leaves the suites that are wanted, each with all its variants, and those that they need. */
static bool keep_suites(struct document *job_file, struct strings *wanted, struct error *error)
{
    struct run_spec spec;
    bool ok = run_spec_read(&spec, job_file, error);
    for (size_t i = 0; ok && i < wanted->count; i++) {
        ok = check_suite(&spec, wanted->items[i], error);
        add_needs(&spec, wanted->items[i], wanted);
    }
    for (size_t i = 0; ok && i < spec.suite_count; i++) {
        if (!strings_contain(wanted, spec.suites[i].base_name))
            json_object_del(json_object_get(job_file->root, "suites"), spec.suites[i].base_name);
    }
    run_spec_free(&spec);
    return ok;
}

bool trigger_fill_job_file(const struct registered_project *project, const json_t *trigger, bool is_head,
                           struct document *job_file, struct error *error)
{
    static const char *const copied[] = {"branch", "commit", "origin", "untrusted"};
    json_t *root = job_file->root;
    if (!json_is_object(root))
        return true; /* for the reader of job files to refuse */
    for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
        json_object_set(root, copied[i], json_object_get(trigger, copied[i]));
    json_set_text(root, "project", project->name);
    json_object_set_new(root, "git",
                        json_pack("{s:s,s:s}", "url", project->settings.git_url, "revision",
                                  json_get_text(trigger, "commit")));
    json_object_del(root, "source");
    json_object_del(root, "dirty");
    strings_free(&job_file->keys); /* or the reader would refuse those that are ours by now */
    /* Or a pull request's own file could name it as the baseline. */
    const char *main_branch = json_get_text(root, "main_branch");
    if (main_branch && !branch_is_valid(main_branch))
        json_object_del(root, "main_branch");

    /* A late delivery must not cancel the run of a newer commit, nor one schedule another's. */
    if (!is_head || text_equal(json_get_text(trigger, "origin"), ORIGIN_SCHEDULE))
        json_object_del(root, "cancel_older");
    else if (project->settings.cancel_older)
        json_set_bool(root, "cancel_older", true);

    struct strings suites = {0};
    json_get_strings(trigger, "suites", &suites);
    bool ok = !suites.count || keep_suites(job_file, &suites, error);
    strings_free(&suites);
    return ok;
}
