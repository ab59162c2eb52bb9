#include "server/triggers/automation.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "server/db/tables/triggers.h"
#include "server/notify/notifications.h"
#include "server/notify/outbox.h"
#include "server/triggers/poller.h"
#include "server/triggers/run_starter.h"

/* So that a server with many projects does not start all their first polls at once. */
#define STAGGER 50

static void watch(struct automation *automation, struct registered_project *project, int64_t delay)
{
    scheduler_set_weight(automation->scheduler, project->name, project->settings.weight);
    if (!project->settings.git_url || automation->stopped)
        return;
    store_reset_trigger_backoff(automation->store, project->name);
    map_put(&automation->pollers, project->name, poller_open(automation, project, delay));
    if (!map_get(&automation->starters, project->name))
        map_put(&automation->starters, project->name, starter_open(automation, project));
    automation_wake(automation, project->name);
}

static void unwatch(struct automation *automation, const struct registered_project *project)
{
    poller_close(map_remove(&automation->pollers, project->name));
    starter_close(map_remove(&automation->starters, project->name));
}

bool automation_open(struct automation *automation, const struct data_dir *data, struct error *error)
{
    automation->mirrors = data_dir_make(data, "mirrors", error);
    automation->scratch = data_dir_make_empty(data, "scratch", error);
    automation->known_hosts = path_join(data->path, "known_hosts");
    if (!automation->mirrors || !automation->scratch || !notices_open(automation, data, error))
        return false;
    automation->outbox = outbox_open(automation->loop, automation->store, notices_write, automation, error);
    if (!automation->outbox)
        return false;
    struct map_cursor cursor = {0};
    for (struct registered_project *project;
         (project = map_next(&automation->registry->projects, &cursor));)
        watch(automation, project, (int64_t)automation->pollers.count * STAGGER);
    return true;
}

/* So that no git that was killed still touches a mirror once the server has gone. */
static void await_child(uv_handle_t *handle, void *context)
{
    (void)context;
    if (uv_handle_get_type(handle) == UV_PROCESS)
        uv_ref(handle);
}

void automation_stop(struct automation *automation)
{
    if (!automation->outbox)
        return;
    struct map_cursor cursor = {0};
    for (struct registered_project *project;
         (project = map_next(&automation->registry->projects, &cursor));)
        unwatch(automation, project);
    uv_walk(automation->loop, await_child, NULL);
    outbox_stop(automation->outbox);
    automation->stopped = true;
}

void automation_close(struct automation *automation)
{
    if (automation->outbox)
        outbox_close(automation->outbox);
    struct map *maps[] = {&automation->pollers, &automation->starters, &automation->open_runs,
                          &automation->fenced};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_free(maps[i], NULL);
    free(automation->mirrors);
    free(automation->scratch);
    free(automation->known_hosts);
    free(automation->announce_secret);
}

void automation_configure(struct automation *automation, struct registered_project *project, json_t *given,
                        struct project_settings *settings)
{
    /* A long fetch goes on, unless it is from another repository, whose next poll is a first. */
    poller_close(map_remove(&automation->pollers, project->name));
    if (!text_equal(settings->git_url, project->settings.git_url)) {
        unwatch(automation, project);
        automation_discard_mirror(automation, project);
        registry_set_heads(automation->registry, project, NULL);
    }
    /* A new schedule owes nothing for the time before it was made. */
    if (!json_equal(settings->schedule_values, project->settings.schedule_values))
        registry_set_scheduled(automation->registry, project, clock_wall());
    registry_set_settings(automation->registry, project, given, settings);
    watch(automation, project, 0);
    outbox_retry_now(automation->outbox, project->name);
}

void automation_remove(struct automation *automation, struct registered_project *project)
{
    unwatch(automation, project);
    automation_discard_mirror(automation, project);
    outbox_forget(automation->outbox, project->name);
    scheduler_set_weight(automation->scheduler, project->name, 1);
    registry_remove(automation->registry, project);
}

char *automation_run_url(const struct automation *automation, int64_t run_id)
{
    return automation->url ? mem_printf("%s/#/runs/%" PRId64, automation->url, run_id) : NULL;
}

void automation_wake(struct automation *automation, const char *project)
{
    struct starter *starter = map_get(&automation->starters, project);
    if (starter)
        starter_wake(starter);
}

/* A project's name may hold anything, so its folder is named by a digest. */
struct path automation_mirror(const struct automation *automation, const struct registered_project *project)
{
    return path_in(automation->mirrors, digest_of(project->name, strlen(project->name)).hex);
}

struct git_child *automation_git(const struct automation *automation, const struct registered_project *project,
                               const char *const *arguments, int64_t deadline, git_child_done *done,
                               void *context)
{
    struct path folder = automation_mirror(automation, project);
    char *credential =
        registry_unseal(automation->registry, project, SEALED_SETTING, SETTING_CREDENTIAL);
    struct git_place place = {
        .loop = automation->loop,
        .folder = folder.text,
        .scratch = automation->scratch,
        .known_hosts = automation->known_hosts,
        .url = project->settings.git_url,
        .credential = credential,
    };
    struct git_child *call = git_child_run(&place, arguments, deadline, done, context);
    free(credential);
    return call;
}

static void remove_tree(void *path)
{
    struct error error;
    if (!file_remove_tree(path, &error))
        log_warning("%s", error.message);
}

void automation_discard_mirror(const struct automation *automation, const struct registered_project *project)
{
    char *trash = path_join(automation->scratch, digest_random().hex);
    if (rename(automation_mirror(automation, project).text, trash) == 0)
        loop_run_task(automation->loop, remove_tree, free, trash);
    else
        free(trash);
}
