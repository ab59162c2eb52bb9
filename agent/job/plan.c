#include "agent/job/plan.h"
#include "common/os/file.h"

#include <stdlib.h>

bool plan_write(const struct plan *plan, const char *path, struct error *error)
{
    json_t *json = json_object();
    char *user = job_user_to_text(plan->user);
    json_set_text(json, "workspace", plan->workspace);
    json_set_text(json, "folder", plan->folder);
    json_set_strings(json, "fetch", &plan->fetch);
    json_set_strings(json, "unpack", &plan->unpack);
    json_set_strings(json, "command", &plan->command);
    json_set_strings(json, "collect", &plan->collect);
    json_set_bool(json, "has_reports", plan->has_reports);
    json_set_strings(json, "excerpt", &plan->excerpt);
    json_set_strings(json, "pack", &plan->pack);
    json_set_bool(json, "checks_sanitizers", plan->checks_sanitizers);
    json_set_text(json, "setup", plan->setup);
    json_set_strings(json, "caches", &plan->caches);
    json_set_text(json, "view_path", plan->view.path);
    json_set_text(json, "view_stage", plan->view.stage);
    json_set_strings(json, "view_hidden", &plan->view.hidden);
    json_set_text(json, "user", user);
    json_set_text(json, "desk", plan->desk);
    json_set_strings(json, "helper_env", &plan->helper_env);
    json_set_strings(json, "env", &plan->env);
    json_set_bool(json, "writes_results", plan->writes_results);
    json_set_text(json, "evidence", plan->evidence);
    json_set_bool(json, "opencl_only", plan->opencl_only);
    json_set_int(json, "timeout_ms", plan->timeout);
    json_set_int(json, "grace_ms", plan->grace);
    json_set_int(json, "log_cap", plan->log_cap);
    bool ok = json_overwrite_file(path, json, error);
    json_decref(json);
    free(user);
    return ok;
}

bool plan_read(struct plan *plan, const char *path, struct error *error)
{
    json_t *json = json_read_file(path, error);
    *plan = (struct plan){
        .workspace = mem_strdup(json_get_text(json, "workspace")),
        .folder = mem_strdup(json_get_text(json, "folder")),
        .setup = mem_strdup(json_get_text(json, "setup")),
        .view = {mem_strdup(json_get_text(json, "view_path")),
                 mem_strdup(json_get_text(json, "view_stage"))},
        .user = job_user_from_text(json_get_text(json, "user")),
        .desk = mem_strdup(json_get_text(json, "desk")),
        .writes_results = json_get_bool(json, "writes_results"),
        .evidence = mem_strdup(json_get_text(json, "evidence")),
        .opencl_only = json_get_bool(json, "opencl_only"),
        .has_reports = json_get_bool(json, "has_reports"),
        .checks_sanitizers = json_get_bool(json, "checks_sanitizers"),
        .timeout = json_get_int(json, "timeout_ms"),
        .grace = json_get_int(json, "grace_ms"),
        .log_cap = json_get_int(json, "log_cap"),
    };
    if (!json)
        return false;
    json_get_strings(json, "fetch", &plan->fetch);
    json_get_strings(json, "unpack", &plan->unpack);
    json_get_strings(json, "command", &plan->command);
    json_get_strings(json, "collect", &plan->collect);
    json_get_strings(json, "excerpt", &plan->excerpt);
    json_get_strings(json, "pack", &plan->pack);
    json_get_strings(json, "caches", &plan->caches);
    json_get_strings(json, "view_hidden", &plan->view.hidden);
    json_get_strings(json, "helper_env", &plan->helper_env);
    json_get_strings(json, "env", &plan->env);
    json_decref(json);
    return (plan->workspace && plan->folder && plan->command.count && !plan->user == !plan->desk) ||
           error_set(error, ERROR_INVALID, "%s is incomplete", path);
}

void plan_free(struct plan *plan)
{
    free(plan->workspace);
    free(plan->folder);
    free(plan->evidence);
    free(plan->setup);
    free(plan->view.path);
    free(plan->view.stage);
    strings_free(&plan->view.hidden);
    strings_free(&plan->caches);
    strings_free(&plan->pack);
    strings_free(&plan->fetch);
    strings_free(&plan->unpack);
    strings_free(&plan->command);
    strings_free(&plan->collect);
    strings_free(&plan->excerpt);
    free(plan->user);
    free(plan->desk);
    strings_free(&plan->helper_env);
    strings_free(&plan->env);
}
