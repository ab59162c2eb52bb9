#include "server/db/maintenance/retention.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/db/tables/auth.h"
#include "server/storage/blobs.h"
#include "server/storage/log_files.h"
#include "server/storage/oldest_files.h"

#define FILES_LISTED 20000
#define FILES_PER_STEP 200
#define STEP_INTERVAL 20
/* A new bundle is kept this long, since it is uploaded before the run or result that uses it. */
#define BUNDLE_GRACE HOUR

enum stage { LOGS, BUNDLES, STAGED, PASSES, AUDIT, TRIGGERS, EVENTS };

static const struct {
    const char *noun;
    enum stage next;
    enum prune_target target; /* only for a stage that removes rows */
} STAGES[] = {
    [LOGS] = {"log", BUNDLES},
    [BUNDLES] = {"bundle", LOGS},
    [STAGED] = {"unpublished result", PASSES, PRUNE_STAGED},
    [PASSES] = {"passing result", AUDIT, PRUNE_PASSES},
    [AUDIT] = {"audit record", TRIGGERS, PRUNE_AUDIT},
    [TRIGGERS] = {"trigger", EVENTS, PRUNE_TRIGGERS},
    [EVENTS] = {"device event", STAGED, PRUNE_EVENTS},
};

/*
 * Files and rows each have their own instance, so that files are still deleted while the database
 * cannot be written.
 */
struct retention {
    struct retention *rows; /* the instance for rows, or NULL in that instance */
    uv_loop_t *loop;
    struct retention_targets targets;
    struct retention_settings settings;
    struct timer *timer; /* NULL once stopped */
    bool busy;
    enum stage stage;
    bool listed;
    struct map open_attempts; /* a set of ids, which exists while the logs are being listed */
    int64_t last_attempt_id;
    struct oldest_files oldest;
    int64_t removed;         /* in this stage */
    int64_t removed_earlier; /* the value of `removed` when the files were last listed */
    struct strings trash;    /* paths that were moved to the trash and are not yet unlinked */
    struct pruning pruning;
};

static const struct retention_rule *rule_of(const struct retention *retention)
{
    const struct retention_settings *settings = &retention->settings;
    static const struct retention_rule immediately = {.age = 1};
    const struct retention_rule *rules[] = {
        [LOGS] = &settings->logs,    [BUNDLES] = &settings->bundles,
        [STAGED] = &immediately,     [PASSES] = &settings->passes,
        [AUDIT] = &settings->audit,  [TRIGGERS] = &settings->triggers,
        [EVENTS] = &settings->events};
    return rules[retention->stage];
}

static void schedule_step(struct retention *retention, int64_t pause)
{
    retention->busy = false;
    if (retention->timer)
        timer_start(retention->timer, pause);
}

static void end_stage(struct retention *retention)
{
    if (retention->removed)
        log_info("retention removed %" PRId64 " %s%s", retention->removed,
                 STAGES[retention->stage].noun, text_plural(retention->removed));
    retention->removed = retention->removed_earlier = 0;
    bool ends_round = STAGES[retention->stage].next < retention->stage;
    retention->stage = STAGES[retention->stage].next;
    schedule_step(retention, ends_round ? retention->settings.interval : 0);
}

/* ---- Files ---- */

/* Runs on the loop thread, and copies the attempt ids for the thread that lists the logs. */
static void copy_open_attempts(struct retention *retention)
{
    const struct scheduler *scheduler = retention->targets.scheduler;
    struct map_cursor cursor = {0};
    retention->last_attempt_id = scheduler->last_attempt_id;
    for (const struct attempt *attempt; (attempt = map_next(&scheduler->attempts, &cursor));)
        map_put_id(&retention->open_attempts, attempt->id, retention);
}

/* Accepts plain and finalized logs. The log of an open attempt does not count towards the cap. */
static bool is_finished_log(const char *name, const void *context)
{
    const struct retention *retention = context;
    int64_t id = log_or_partial_attempt_id(name);
    return id && id <= retention->last_attempt_id && !map_get_id(&retention->open_attempts, id);
}

static bool is_bundle(const char *name, const void *context)
{
    (void)context;
    return digest_is_valid(name);
}

static void list_files(void *context)
{
    struct retention *retention = context;
    const struct retention_targets *targets = &retention->targets;
    retention->oldest =
        retention->stage == LOGS
            ? oldest_files_find(targets->logs->dir, is_finished_log, retention, FILES_LISTED)
            : oldest_files_find(targets->blob_dir, is_bundle, NULL, FILES_LISTED);
    map_free(&retention->open_attempts, NULL);
}

static void empty_trash(void *context)
{
    struct retention *retention = context;
    for (size_t i = 0; i < retention->trash.count; i++)
        unlink(retention->trash.items[i]);
    strings_free(&retention->trash);
}

static void on_task_done(void *retention)
{
    schedule_step(retention, STEP_INTERVAL);
}

static void list_bundles_in_use(const struct scheduler *scheduler, struct map *in_use)
{
    struct map_cursor cursor = {0};
    for (struct job *job; (job = map_next(&scheduler->jobs, &cursor));) {
        if (job->run->spec.source)
            map_put(in_use, job->run->spec.source, job);
        if (job->artifacts)
            map_put(in_use, job->artifacts, job);
    }
}

/* Checks a bundle's time again, because it may have been used since it was listed. */
static bool is_needed(const struct retention *retention, const struct old_file *file,
                      const struct map *in_use)
{
    const char *name = path_basename(file->path);
    struct stat status;
    if (retention->stage == LOGS)
        return map_get_id(&retention->targets.logs->busy, log_or_partial_attempt_id(name)) != NULL;
    return map_get(in_use, name) || stat(file->path, &status) != 0 ||
           status.st_mtime * SECOND > clock_wall() - BUNDLE_GRACE;
}

/* Renames the file on the loop thread, so that no request can open it before the slow unlink. */
static void move_to_trash(struct retention *retention, const struct old_file *file)
{
    char *moved = mem_printf("%s/old-%s", retention->targets.trash_dir, path_basename(file->path));
    if (rename(file->path, moved) == 0) {
        strings_add(&retention->trash, moved);
        retention->oldest.total -= file->size;
        retention->removed++;
        if (retention->stage == BUNDLES)
            store_revoke_source(retention->targets.store, path_basename(file->path));
    }
    if (retention->stage == BUNDLES)
        strings_take(&retention->trash, mem_printf("%s" BLOB_LIST_SUFFIX, file->path));
    free(moved);
}

/* Returns true if it reached a file that the rule keeps, so that the stage is finished. */
static bool trash_oldest_files(struct retention *retention)
{
    const struct retention_rule *rule = rule_of(retention);
    struct oldest_files *oldest = &retention->oldest;
    struct map in_use = {0};
    bool finished = false;
    if (retention->stage == BUNDLES)
        list_bundles_in_use(retention->targets.scheduler, &in_use);
    for (int i = 0; !finished && i < FILES_PER_STEP && oldest->files.count; i++) {
        struct old_file *file = vec_pop(&oldest->files);
        finished = !(rule->age && file->modified < clock_wall() - rule->age) &&
                   !(rule->size && oldest->total > rule->size);
        if (!finished && !is_needed(retention, file, &in_use))
            move_to_trash(retention, file);
        free(file);
    }
    map_free(&in_use, NULL);
    store_commit(retention->targets.store, NULL, NULL);
    return finished;
}

static void step_files(struct retention *retention)
{
    struct oldest_files *oldest = &retention->oldest;
    bool should_list_again = oldest->partial && retention->removed > retention->removed_earlier;
    if (oldest->files.count) {
        if (trash_oldest_files(retention)) {
            oldest_files_free(oldest);
            oldest->partial = false;
        }
        loop_run_task(retention->loop, empty_trash, on_task_done, retention);
    } else if (!retention->listed || should_list_again) {
        oldest_files_free(oldest);
        retention->listed = true;
        if (retention->stage == LOGS)
            copy_open_attempts(retention);
        retention->removed_earlier = retention->removed;
        loop_run_task(retention->loop, list_files, on_task_done, retention);
    } else {
        retention->listed = false;
        end_stage(retention);
    }
}

/* ---- Rows ---- */

/* After an error, the next round tries again. */
static void on_pruned(const struct error *error, void *context)
{
    struct retention *retention = context;
    retention->removed += error ? 0 : retention->pruning.removed;
    if (!error && retention->pruning.more)
        schedule_step(retention, STEP_INTERVAL);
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
    } else if (retention->stage == LOGS || retention->stage == BUNDLES) {
        step_files(retention);
    } else {
        retention->pruning = (struct pruning){rule->age ? clock_wall() - rule->age : 0, rule->size};
        store_prune(retention->targets.store, STAGES[retention->stage].target, &retention->pruning,
                    on_pruned, retention);
    }
}

/* ---- Lifetime ---- */

static struct retention *start_at(enum stage stage, uv_loop_t *loop,
                                  const struct retention_targets *targets,
                                  const struct retention_settings *settings)
{
    struct retention *retention = mem_alloc(sizeof(*retention));
    *retention = (struct retention){NULL, loop, *targets, *settings, .stage = stage};
    retention->timer = timer_open(loop, step, retention);
    timer_start(retention->timer, 0);
    return retention;
}

struct retention *retention_start(uv_loop_t *loop, const struct retention_targets *targets,
                                  const struct retention_settings *settings)
{
    struct retention *files = start_at(LOGS, loop, targets, settings);
    files->rows = start_at(STAGED, loop, targets, settings);
    return files;
}

void retention_stop(struct retention *retention)
{
    if (!retention)
        return;
    timer_close(&retention->timer);
    timer_close(&retention->rows->timer);
}

bool retention_is_busy(const struct retention *retention)
{
    return retention && (retention->busy || retention->rows->busy);
}

void retention_close(struct retention *retention)
{
    if (!retention)
        return;
    oldest_files_free(&retention->oldest);
    free(retention->rows);
    free(retention);
}
