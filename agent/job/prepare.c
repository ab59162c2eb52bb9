#include "agent/job/prepare.h"

#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/opencl/device_use.h"
#include "agent/job/caches.h"
#include "agent/job/plan.h"
#include "agent/job/script.h"
#include "agent/job/spool.h"
#include "agent/os/ownership.h"
#include "agent/workspace/workspace.h"
#include "common/jobfile/run_spec.h"
#include "common/jobfile/spec_checks.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

static void add_texts(struct strings *strings, const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        strings_add(strings, text ? text : "");
    }
}

static bool plan_command(struct plan *plan, const struct helper_programs *helpers,
                         const struct legacy_assignment *assignment, const char *spool,
                         struct error *error)
{
    if (text_equal(assignment->builtin, BUILTIN_SELFTEST)) {
        strings_add(&plan->command, helpers->selftest);
        strings_add(&plan->command, path_in(spool, SPOOL_RESULTS).text);
        plan->writes_results = true;
    } else if (json_is_string(assignment->run)) {
        return script_plan_command(plan, json_string_value(assignment->run), error);
    } else {
        add_texts(&plan->command, assignment->run);
    }
    return plan->command.count ||
           error_set(error, ERROR_INVALID, "this agent does not know the suite; upgrade it");
}

static void plan_helper(struct strings *argv, const struct helper_programs *helpers, const char *verb,
                        const char *spool, const json_t *words)
{
    strings_add(argv, helpers->workspace);
    strings_add(argv, verb);
    strings_add(argv, spool);
    add_texts(argv, words);
}

static bool plan_environment(struct plan *plan, const struct run_settings *settings,
                             const struct legacy_assignment *assignment, const json_t *device,
                             struct error *error)
{
    struct path home = path_in(plan->workspace, WORKSPACE_HOME);
    struct path tmp = path_in(plan->workspace, WORKSPACE_TMP);
    json_t *caches = json_object();
    json_t *env = NULL;
    if (file_make_dirs(home.text, error) && file_make_dirs(tmp.text, error) &&
        caches_plan(settings->cache_dir, assignment, plan, caches, error))
        env = environment_for_job(&settings->helpers, device, assignment,
                                  &(struct job_folders){home.text, tmp.text, caches}, error);
    environment_to_strings(env, &plan->env);
    json_decref(env);
    json_decref(caches);
    return env != NULL;
}

static bool plan_view(struct plan *plan, const struct run_settings *settings,
                      const struct legacy_assignment *assignment, struct error *error)
{
    if (assignment->untrusted && !assignment->builtin) {
        /* What later jobs will take their files from. A spool has hard links to cached bundles. */
        const char *shared[] = {settings->cache_dir, settings->mirror_dir,
                                settings->bundle_dir, settings->spool_dir};
        for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
            strings_add(&plan->view.hidden, shared[i]);
    }
    if (!assignment->workspace)
        return true;
    plan->view.path = mem_strdup(assignment->workspace);
    plan->view.stage = path_join(plan->workspace, "view");
    return spec_check_workspace(plan->view.path, error) &&
           file_make_dirs(plan->view.stage, error);
}

static void plan_helpers(struct plan *plan, const struct run_settings *settings,
                         const struct legacy_assignment *assignment, const char *spool)
{
    const struct helper_programs *helpers = &settings->helpers;
    if (assignment->git_url) {
        plan_helper(&plan->fetch, helpers, "fetch", spool, NULL);
        strings_add(&plan->fetch, settings->mirror_dir);
    }
    if (assignment->source || json_array_size(assignment->inputs) ||
        (assignment->git_url && plan->has_reports))
        plan_helper(&plan->unpack, helpers, "unpack", spool, assignment->reports);
    if (!assignment->exit_status_only && !assignment->builtin)
        plan_helper(&plan->collect, helpers, "collect", spool, assignment->reports);
    plan_helper(&plan->excerpt, helpers, "excerpt", spool, NULL);
    if (json_array_size(assignment->artifacts))
        plan_helper(&plan->pack, helpers, "pack", spool, assignment->artifacts);
}

static bool plan_evidence(struct plan *plan, const json_t *device, struct error *error)
{
    if (!json_object_get(json_object_get(device, "views"), "opencl"))
        return true;
    plan->evidence = path_join(plan->workspace, "device-use");
    plan->opencl_only =
        json_array_size(json_object_get(json_object_get(device, "attrs"), "api")) == 1;
    strings_take(&plan->env, mem_printf(JOB_ENV_DEVICE_USE "=%s", plan->evidence));
    return file_replace(plan->evidence, "", FILE_CACHED, error);
}

static bool plan_rerun(struct plan *plan, const json_t *failed_tests, struct error *error)
{
    if (!failed_tests)
        return true;
    struct buffer lines = {0};
    for (size_t i = 0; i < json_array_size(failed_tests); i++) {
        const char *name = json_string_value(json_array_get(failed_tests, i));
        char *line = text_printable(name ? name : "");
        buffer_printf(&lines, "%s\n", line);
        free(line);
    }
    struct path path = path_in(plan->workspace, "failed-tests");
    strings_take(&plan->env, mem_printf("CI_FARM_FAILED_TESTS=%s", path.text));
    bool ok = file_replace(path.text, buffer_text(&lines), FILE_CACHED, error);
    buffer_free(&lines);
    return ok;
}

/* Last, since from then on the workspace is open to other jobs. */
static bool plan_user(struct plan *plan, const struct job_user *user, struct error *error)
{
    if (!user)
        return true;
    plan->user = job_user_copy(user);
    json_t *env = environment_for_helpers(user);
    environment_to_strings(env, &plan->helper_env);
    json_decref(env);
    /* The user can add nothing to the workspace's own folder. */
    struct path dump = path_in(plan->workspace, PLAN_SETUP_DUMP);
    return (!plan->setup || file_replace(dump.text, "", FILE_CACHED, error)) &&
           ownership_give_workspace(plan->workspace, user, error);
}

bool prepare_attempt(const struct run_settings *settings, const struct legacy_assignment *assignment,
                     const json_t *devices, const char *spool, const char *workspace,
                     struct error *error)
{
    json_t *device = environment_join_devices(devices);
    struct plan plan = {
        .workspace = mem_strdup(workspace),
        .folder = path_join(workspace, WORKSPACE_SOURCE),
        .has_reports = json_array_size(assignment->reports) > 0,
        .detects_early_stop = assignment->excuses_failures,
        .checks_sanitizers = !assignment->builtin && !assignment->allow_sanitizer_errors,
        .setup = mem_strdup(assignment->builtin ? NULL : settings->setup),
        .desk = settings->helpers.user ? path_join(workspace, "desk") : NULL,
        .timeout = assignment->timeout,
        .grace = settings->grace,
        .log_cap = settings->log_cap,
    };
    const char *papers = plan.desk ? plan.desk : spool;
    plan_helpers(&plan, settings, assignment, papers);

    bool ok = file_make_dirs(plan.folder, error) &&
              plan_command(&plan, &settings->helpers, assignment, papers, error) &&
              plan_view(&plan, settings, assignment, error) &&
              plan_environment(&plan, settings, assignment, device, error) &&
              plan_evidence(&plan, device, error) &&
              plan_rerun(&plan, assignment->failed_tests, error) &&
              plan_user(&plan, settings->helpers.user, error) &&
              plan_write(&plan, path_in(spool, SPOOL_PLAN).text, error);
    plan_free(&plan);
    json_decref(device);
    return ok;
}
