#include "server/triggers/automation.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "server/db/triggers.h"
#include "server/notify/notifications.h"
#include "server/notify/outbox.h"
#include "server/triggers/poller.h"
#include "server/triggers/run_starter.h"

/* So that a server with many projects does not start all their first polls at once. */
#define STAGGER 50

static void watch(struct outbound *outbound, struct registration *project, int64_t delay)
{
    scheduler_set_weight(outbound->scheduler, project->name, project->settings.weight);
    if (!project->settings.git_url || outbound->stopped)
        return;
    store_hasten_triggers(outbound->store, project->name);
    map_put(&outbound->pollers, project->name, poller_open(outbound, project, delay));
    if (!map_get(&outbound->starters, project->name))
        map_put(&outbound->starters, project->name, starter_open(outbound, project));
    outbound_wake(outbound, project->name);
}

static void unwatch(struct outbound *outbound, const struct registration *project)
{
    poller_close(map_remove(&outbound->pollers, project->name));
    starter_close(map_remove(&outbound->starters, project->name));
}

bool outbound_open(struct outbound *outbound, const struct data_folder *data, struct error *error)
{
    outbound->mirrors = data_folder_make(data, "mirrors", error);
    outbound->scratch = data_folder_make_empty(data, "scratch", error);
    outbound->known_hosts = path_join(data->path, "known_hosts");
    if (!outbound->mirrors || !outbound->scratch || !notices_open(outbound, data, error))
        return false;
    outbound->outbox = outbox_open(outbound->loop, outbound->store, notices_write, outbound, error);
    if (!outbound->outbox)
        return false;
    struct map_cursor cursor = {0};
    for (struct registration *project;
         (project = map_next(&outbound->registry->projects, &cursor));)
        watch(outbound, project, (int64_t)outbound->pollers.count * STAGGER);
    return true;
}

/* So that no git that was killed still touches a mirror once the server has gone. */
static void await_child(uv_handle_t *handle, void *context)
{
    (void)context;
    if (uv_handle_get_type(handle) == UV_PROCESS)
        uv_ref(handle);
}

void outbound_stop(struct outbound *outbound)
{
    if (!outbound->outbox)
        return;
    struct map_cursor cursor = {0};
    for (struct registration *project;
         (project = map_next(&outbound->registry->projects, &cursor));)
        unwatch(outbound, project);
    uv_walk(outbound->loop, await_child, NULL);
    outbox_stop(outbound->outbox);
    outbound->stopped = true;
}

void outbound_close(struct outbound *outbound)
{
    if (outbound->outbox)
        outbox_close(outbound->outbox);
    struct map *maps[] = {&outbound->pollers, &outbound->starters, &outbound->open_runs,
                          &outbound->fenced};
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        map_free(maps[i], NULL);
    free(outbound->mirrors);
    free(outbound->scratch);
    free(outbound->known_hosts);
    free(outbound->announce_secret);
}

void outbound_configure(struct outbound *outbound, struct registration *project, json_t *given,
                        struct project_settings *settings)
{
    /* A long fetch goes on, unless it is from another repository, whose next poll is a first. */
    poller_close(map_remove(&outbound->pollers, project->name));
    if (!text_equal(settings->git_url, project->settings.git_url)) {
        unwatch(outbound, project);
        outbound_discard_mirror(outbound, project);
        registry_set_heads(outbound->registry, project, NULL);
    }
    /* A new schedule owes nothing for the time before it was made. */
    if (!json_equal(settings->schedule_values, project->settings.schedule_values))
        registry_set_scheduled(outbound->registry, project, clock_wall());
    registry_set_settings(outbound->registry, project, given, settings);
    watch(outbound, project, 0);
    outbox_hasten(outbound->outbox, project->name);
}

void outbound_remove(struct outbound *outbound, struct registration *project)
{
    unwatch(outbound, project);
    outbound_discard_mirror(outbound, project);
    outbox_forget(outbound->outbox, project->name);
    scheduler_set_weight(outbound->scheduler, project->name, 1);
    registry_remove(outbound->registry, project);
}

char *outbound_link_to_run(const struct outbound *outbound, int64_t run_id)
{
    return outbound->url ? mem_printf("%s/#/runs/%" PRId64, outbound->url, run_id) : NULL;
}

void outbound_wake(struct outbound *outbound, const char *project)
{
    struct starter *starter = map_get(&outbound->starters, project);
    if (starter)
        starter_wake(starter);
}

/* A project's name may hold anything, so its folder is named by a digest. */
struct path outbound_mirror(const struct outbound *outbound, const struct registration *project)
{
    return path_in(outbound->mirrors, digest_of(project->name, strlen(project->name)).hex);
}

struct git_child *outbound_git(const struct outbound *outbound, const struct registration *project,
                               const char *const *arguments, int64_t deadline, git_child_done *done,
                               void *context)
{
    struct path folder = outbound_mirror(outbound, project);
    char *credential =
        registry_unseal(outbound->registry, project, SEALED_SETTING, SETTING_CREDENTIAL);
    struct git_place place = {
        .loop = outbound->loop,
        .folder = folder.text,
        .scratch = outbound->scratch,
        .known_hosts = outbound->known_hosts,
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

void outbound_discard_mirror(const struct outbound *outbound, const struct registration *project)
{
    char *trash = path_join(outbound->scratch, digest_random().hex);
    if (rename(outbound_mirror(outbound, project).text, trash) == 0)
        loop_run_task(outbound->loop, remove_tree, free, trash);
    else
        free(trash);
}
