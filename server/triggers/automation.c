#include "server/triggers/automation.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "server/db/tables/triggers.h"
#include "server/triggers/git_mirror.h"
#include "server/triggers/poller.h"
#include "server/triggers/run_starter.h"

/* The first polls of different projects start this many milliseconds apart. */
#define FIRST_POLL_SPACING 50

static void start_project(struct automation *automation, struct registered_project *project,
                          int64_t delay)
{
    scheduler_set_weight(automation->scheduler, project->name, project->settings.weight);
    if (!project->settings.git_url || automation->stopped)
        return;
    store_reset_trigger_backoff(automation->store, project->name);
    map_put(&automation->pollers, project->name, poller_open(automation, project, delay));
    if (!map_get(&automation->starters, project->name))
        map_put(&automation->starters, project->name, run_starter_open(automation, project));
    automation_wake(automation, project->name);
}

static void stop_project(struct automation *automation, const struct registered_project *project)
{
    poller_close(map_remove(&automation->pollers, project->name));
    run_starter_close(map_remove(&automation->starters, project->name));
}

bool automation_open(struct automation *automation, const struct data_dir *data,
                     struct error *error)
{
    automation->mirrors = data_dir_make(data, "mirrors", error);
    automation->scratch = data_dir_make_empty(data, "scratch", error);
    automation->known_hosts = path_join(data->path, "known_hosts");
    automation->notifier =
        (struct notifier){automation->store, automation->scheduler, automation->registry,
                          automation->url, automation->announce_url};
    if (!automation->mirrors || !automation->scratch ||
        !notifier_open(&automation->notifier, automation->loop, data, error))
        return false;
    struct map_cursor cursor = {0};
    for (struct registered_project *project;
         (project = map_next(&automation->registry->projects, &cursor));)
        start_project(automation, project, (int64_t)automation->pollers.count * FIRST_POLL_SPACING);
    return true;
}

/* The loop waits for each killed git, so that none writes to a mirror after the server exits. */
static void keep_loop_until_exit(uv_handle_t *handle, void *context)
{
    (void)context;
    if (uv_handle_get_type(handle) == UV_PROCESS)
        uv_ref(handle);
}

void automation_stop(struct automation *automation)
{
    if (!automation->notifier.outbox)
        return;
    struct map_cursor cursor = {0};
    for (struct registered_project *project;
         (project = map_next(&automation->registry->projects, &cursor));)
        stop_project(automation, project);
    uv_walk(automation->loop, keep_loop_until_exit, NULL);
    outbox_stop(automation->notifier.outbox);
    automation->stopped = true;
}

void automation_close(struct automation *automation)
{
    notifier_close(&automation->notifier);
    map_free(&automation->pollers, NULL);
    map_free(&automation->starters, NULL);
    free(automation->mirrors);
    free(automation->scratch);
    free(automation->known_hosts);
}

void automation_configure(struct automation *automation, struct registered_project *project,
                          json_t *settings_json, struct project_settings *settings)
{
    /* A fetch in progress continues, unless the URL changed. The project then starts afresh. */
    poller_close(map_remove(&automation->pollers, project->name));
    if (!text_equal(settings->git_url, project->settings.git_url)) {
        stop_project(automation, project);
        git_mirror_discard(automation, project);
        registry_set_heads(automation->registry, project, NULL);
    }
    /* A new schedule does not run for times before it was set. */
    if (!json_equal(settings->schedule_values, project->settings.schedule_values))
        registry_set_scheduled(automation->registry, project, clock_wall());
    registry_set_settings(automation->registry, project, settings_json, settings);
    start_project(automation, project, 0);
    outbox_retry_now(automation->notifier.outbox, project->name);
}

void automation_remove(struct automation *automation, struct registered_project *project)
{
    stop_project(automation, project);
    git_mirror_discard(automation, project);
    outbox_forget(automation->notifier.outbox, project->name);
    scheduler_set_weight(automation->scheduler, project->name, 1);
    registry_remove(automation->registry, project);
}

void automation_wake(struct automation *automation, const char *project)
{
    run_starter_wake(map_get(&automation->starters, project));
}
