#include "server/upkeep/retention.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "server/files/blobs.h"
#include "server/files/log_files.h"
#include "server/files/oldest.h"
#include "server/store/access.h"

#define FILES_LISTED 20000
#define FILES_AT_ONCE 200
#define PAUSE 20
/* A bundle is uploaded a little before the run or the result that names it. */
#define BUNDLE_GRACE HOUR

enum stage { LOGS, BUNDLES, PASSES, AUDIT, TRIGGERS, EVENTS, STAGE_COUNT };

static const struct {
    const char *thing;
    void (*prune)(struct store *store, struct pruning *pruning); /* NULL for files */
} STAGES[] = {
    [LOGS] = {"log"},
    [BUNDLES] = {"bundle"},
    [PASSES] = {"passing result", store_prune_results},
    [AUDIT] = {"audit record", store_prune_audit},
    [TRIGGERS] = {"trigger", store_prune_triggers},
    [EVENTS] = {"device event", store_prune_events},
};

struct retention {
    struct server *server;
    struct retention_settings settings;
    const char *trash;
    struct timer *timer; /* NULL once stopped */
    bool busy;
    enum stage stage;
    bool listed;
    struct oldest oldest;
    int64_t removed;         /* in this stage */
    int64_t removed_earlier; /* before its latest list */
    struct strings doomed;   /* out of reach, and yet to be unlinked */
    struct pruning pruning;
};

static const struct retention_rule *rule_of(const struct retention *retention)
{
    const struct retention_settings *settings = &retention->settings;
    const struct retention_rule *rules[] = {&settings->logs,     &settings->bundles,
                                            &settings->passes,   &settings->audit,
                                            &settings->triggers, &settings->events};
    return rules[retention->stage];
}

static void go_on(struct retention *retention, int64_t pause)
{
    retention->busy = false;
    if (retention->timer)
        timer_start(retention->timer, pause);
}

static void end_stage(struct retention *retention)
{
    if (retention->removed)
        log_info("retention removed %" PRId64 " %s%s", retention->removed,
                 STAGES[retention->stage].thing, text_plural(retention->removed));
    retention->removed = retention->removed_earlier = 0;
    retention->stage = (retention->stage + 1) % STAGE_COUNT;
    go_on(retention, retention->stage ? 0 : retention->settings.interval);
}

/* ---- Files ---- */

static bool is_log(const char *name)
{
    return log_sealed_attempt(name) != 0;
}

static void list_files(void *context)
{
    struct retention *retention = context;
    const struct server *server = retention->server;
    retention->oldest = retention->stage == LOGS
                            ? oldest_find(server->logs.folder, is_log, FILES_LISTED)
                            : oldest_find(server->blob_folder, digest_is_valid, FILES_LISTED);
}

static void unlink_doomed(void *context)
{
    struct retention *retention = context;
    for (size_t i = 0; i < retention->doomed.count; i++)
        unlink(retention->doomed.items[i]);
    strings_free(&retention->doomed);
}

static void on_task_done(void *retention)
{
    go_on(retention, PAUSE);
}

static void list_bundles_in_use(const struct farm *farm, struct map *in_use)
{
    struct map_cursor cursor = {0};
    for (struct job *job; (job = map_next(&farm->jobs, &cursor));) {
        if (job->run->spec.source)
            map_put(in_use, job->run->spec.source, job);
        if (job->artifacts)
            map_put(in_use, job->artifacts, job);
    }
}

/* A bundle that is used again is touched, which may have been since it was listed. */
static bool is_needed(const struct retention *retention, const struct old_file *file,
                      const struct map *in_use)
{
    const char *name = path_last(file->path);
    struct stat status;
    if (retention->stage == LOGS)
        return farm_attempt(retention->server->farm, log_sealed_attempt(name)) != NULL;
    return map_get(in_use, name) || stat(file->path, &status) != 0 ||
           status.st_mtime * SECOND > clock_wall() - BUNDLE_GRACE;
}

/* Renamed here, so that no request finds a file between the decision and the slow unlink. */
static void doom(struct retention *retention, const struct old_file *file)
{
    char *moved = mem_printf("%s/old-%s", retention->trash, path_last(file->path));
    if (rename(file->path, moved) == 0) {
        strings_add(&retention->doomed, moved);
        retention->oldest.total -= file->size;
        retention->removed++;
        if (retention->stage == BUNDLES)
            store_forget_source(retention->server->store, path_last(file->path));
    }
    if (retention->stage == BUNDLES)
        strings_take(&retention->doomed, mem_printf("%s" BLOB_LIST_SUFFIX, file->path));
    free(moved);
}

/* Returns whether it has come to a file that the rule lets stay. */
static bool doom_some(struct retention *retention)
{
    const struct retention_rule *rule = rule_of(retention);
    struct oldest *oldest = &retention->oldest;
    struct map in_use = {0};
    bool satisfied = false;
    if (retention->stage == BUNDLES)
        list_bundles_in_use(retention->server->farm, &in_use);
    for (int i = 0; !satisfied && i < FILES_AT_ONCE && oldest->files.count; i++) {
        struct old_file *file = vec_pop(&oldest->files);
        satisfied = !(rule->age && file->modified < clock_wall() - rule->age) &&
                    !(rule->size && oldest->total > rule->size);
        if (!satisfied && !is_needed(retention, file, &in_use))
            doom(retention, file);
        free(file);
    }
    map_free(&in_use, NULL);
    store_commit(retention->server->store, NULL, NULL);
    return satisfied;
}

static void step_files(struct retention *retention)
{
    struct oldest *oldest = &retention->oldest;
    bool lists_more = oldest->partial && retention->removed > retention->removed_earlier;
    if (oldest->files.count) {
        if (doom_some(retention)) {
            oldest_free(oldest);
            oldest->partial = false;
        }
        loop_run_task(retention->server->loop, unlink_doomed, on_task_done, retention);
    } else if (!retention->listed || lists_more) {
        oldest_free(oldest);
        retention->listed = true;
        retention->removed_earlier = retention->removed;
        loop_run_task(retention->server->loop, list_files, on_task_done, retention);
    } else {
        retention->listed = false;
        end_stage(retention);
    }
}

/* ---- Rows ---- */

static void on_pruned(void *context)
{
    struct retention *retention = context;
    retention->removed += retention->pruning.removed;
    if (retention->pruning.more)
        go_on(retention, PAUSE);
    else
        end_stage(retention);
}

static void step(void *context)
{
    struct retention *retention = context;
    const struct retention_rule *rule = rule_of(retention);
    retention->busy = true;
    if (!rule->age && !rule->size) {
        end_stage(retention);
    } else if (!STAGES[retention->stage].prune) {
        step_files(retention);
    } else {
        retention->pruning = (struct pruning){rule->age ? clock_wall() - rule->age : 0, rule->size};
        STAGES[retention->stage].prune(retention->server->store, &retention->pruning);
        store_commit(retention->server->store, on_pruned, retention);
    }
}

/* ---- Lifetime ---- */

struct retention *retention_start(struct server *server, const struct retention_settings *settings,
                                  const char *trash)
{
    struct retention *retention = mem_alloc(sizeof(*retention));
    *retention = (struct retention){server, *settings, trash};
    retention->timer = timer_open(server->loop, step, retention);
    timer_start(retention->timer, 0);
    return retention;
}

void retention_stop(struct retention *retention)
{
    if (retention)
        timer_close(&retention->timer);
}

bool retention_is_busy(const struct retention *retention)
{
    return retention && retention->busy;
}

void retention_close(struct retention *retention)
{
    if (retention)
        oldest_free(&retention->oldest);
    free(retention);
}
