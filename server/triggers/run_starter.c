#include "server/triggers/run_starter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/units.h"
#include "server/db/tables/triggers.h"
#include "server/notify/notifications.h"
#include "server/triggers/git_mirror.h"
#include "server/triggers/trigger.h"

#define PAUSE_FOR_ROOM SECOND
#define LONGEST_PAUSE (5 * MINUTE)
/* A forge may announce a commit a little before it serves it: these tries take two minutes. */
#define TRIES_FOR_A_COMMIT 8
/* About a day. */
#define TRIES_FOR_A_FETCH 300

struct starter {
    struct automation *automation;
    const struct registered_project *project; /* NULL once it is closed, and awaits only its query */
    char *name;
    struct timer *timer;
    bool querying;
    bool woken;   /* since the last query began */
    bool crowded; /* the last trigger found no room, and says so */
    json_t *trigger;
    struct mirror_read *read;
};

/* Goes into one transaction with the trigger's run and its status. */
static void conclude(struct starter *starter, const struct trigger_outcome *outcome)
{
    struct automation *automation = starter->automation;
    store_save_trigger_outcome(automation->store, json_get_int(starter->trigger, "id"), outcome);
    json_decref(starter->trigger);
    starter->trigger = NULL;
    starter_wake(starter);
    automation->settle(automation->context);
}

static void refuse(struct starter *starter, enum verdict verdict, const char *cause)
{
    const json_t *trigger = starter->trigger;
    log_warning("no run for %s of the project %s: %s", json_get_text(trigger, "branch"),
                starter->name, cause);
    notifier_report_trigger(starter->automation, starter->project, trigger, verdict, cause);
    conclude(starter, &(struct trigger_outcome){
                          verdict == VERDICT_FAILED ? TRIGGER_INVALID : TRIGGER_FAILED, cause});
}

static void try_later(struct starter *starter, int64_t most_tries, const char *cause)
{
    int64_t tries = json_get_int(starter->trigger, "tries");
    if (tries + 1 >= most_tries) {
        struct error error;
        error_set(&error, ERROR_UNREACHABLE, "Cannot fetch the commit: %s", cause);
        refuse(starter, VERDICT_INFRA, error.message);
        return;
    }
    int64_t pause = tries < 8 ? SECOND << tries : LONGEST_PAUSE;
    conclude(starter,
             &(struct trigger_outcome){TRIGGER_PENDING, cause, .not_before = clock_wall() + pause});
}

/* Otherwise leaves the trigger pending, in its place and with none of its tries spent. */
static bool find_room(struct starter *starter)
{
    struct error error;
    bool is_news = !starter->crowded;
    starter->crowded = !starter->automation->has_room(starter->automation->context, &error);
    if (starter->crowded && is_news) {
        log_warning("the commits of the project %s wait: %s", starter->name, error.message);
        conclude(starter, &(struct trigger_outcome){TRIGGER_PENDING, error.message});
    } else if (starter->crowded) {
        json_decref(starter->trigger);
        starter->trigger = NULL;
        timer_start(starter->timer, PAUSE_FOR_ROOM);
    }
    return !starter->crowded;
}

static void submit(struct starter *starter, const struct mirror_result *result)
{
    struct automation *automation = starter->automation;
    struct document job_file;
    struct error error;
    int64_t id = 0;
    if (document_parse(&job_file, result->path, buffer_text(result->file), result->file->length,
                       &error)) {
        if (trigger_fill_job_file(starter->project, starter->trigger, result->is_head, &job_file,
                                  &error))
            id = automation->submit(automation->context, &job_file, &error);
        document_free(&job_file);
    }
    if (!id) {
        refuse(starter, VERDICT_FAILED, error.message);
        return;
    }
    log_info("run %" PRId64 " of the project %s: %s at %.12s", id, starter->name,
             json_get_text(starter->trigger, "branch"), result->commit);
    conclude(starter,
             &(struct trigger_outcome){TRIGGER_STARTED, .commit = result->commit, .run_id = id});
}

static void on_read(const struct mirror_result *result, void *context)
{
    struct starter *starter = context;
    starter->read = NULL;
    json_set_text(starter->trigger, "commit", result->commit);
    if (result->finding == MIRROR_FAILED)
        try_later(starter, TRIES_FOR_A_FETCH, result->cause);
    else if (json_get_int(starter->trigger, "run") && !result->is_head)
        /* Only an old delivery again, and not a branch that has gone back to this commit. */
        conclude(starter, &(struct trigger_outcome){TRIGGER_STARTED});
    else if (result->finding == MIRROR_NO_COMMIT)
        try_later(starter, TRIES_FOR_A_COMMIT, result->cause);
    else if (result->finding == MIRROR_NO_FILE)
        conclude(starter, &(struct trigger_outcome){TRIGGER_SKIPPED, result->cause});
    else if (result->finding == MIRROR_BAD_FILE)
        refuse(starter, VERDICT_FAILED, result->cause);
    else if (find_room(starter))
        submit(starter, result);
}

static void take(struct starter *starter, json_t *trigger)
{
    int64_t pause = json_get_int(trigger, "not_before") - clock_wall();
    /* A longer one than we ever set means that the clock went back. */
    if (pause > 0 && pause <= LONGEST_PAUSE) {
        timer_start(starter->timer, pause);
        return;
    }
    starter->trigger = json_incref(trigger);
    if (json_get_bool(trigger, "pushed")) {
        conclude(starter,
                 &(struct trigger_outcome){TRIGGER_SKIPPED, "the commit has a run from its push"});
    } else if (json_get_bool(trigger, "untrusted") && !json_get_bool(trigger, "approved")) {
        notifier_report_trigger(starter->automation, starter->project, trigger, VERDICT_NONE,
                            "Waits for a maintainer's approval");
        conclude(starter, &(struct trigger_outcome){TRIGGER_HELD});
    } else if (find_room(starter)) {
        starter->read =
            mirror_read(starter->automation, starter->project, json_get_text(trigger, "ref"),
                        json_get_text(trigger, "commit"), on_read, starter);
    }
}

static void free_starter(struct starter *starter)
{
    free(starter->name);
    free(starter);
}

static void on_trigger(json_t *trigger, const struct error *error, void *context)
{
    struct starter *starter = context;
    starter->querying = false;
    if (!starter->project) {
        free_starter(starter);
    } else if (error) {
        log_warning("the triggers of the project %s: %s", starter->name, error->message);
        timer_start(starter->timer, MINUTE);
    } else {
        if (trigger)
            take(starter, trigger);
        if (starter->woken)
            starter_wake(starter);
    }
    json_decref(trigger);
}

static void look(void *context)
{
    struct starter *starter = context;
    if (starter->querying || starter->trigger)
        return;
    starter->woken = false;
    starter->querying = true;
    store_read_as(starter->automation->store, READ_AFTER_COMMIT, query_next_trigger,
                  &(struct query_parameters){.project = starter->name}, on_trigger, starter);
}

/* Later, since a read ends the store's batch and the caller may have more to add to it. */
void starter_wake(struct starter *starter)
{
    starter->woken = true;
    timer_start(starter->timer, 0);
}

struct starter *starter_open(struct automation *automation, const struct registered_project *project)
{
    struct starter *starter = mem_alloc(sizeof(*starter));
    *starter = (struct starter){automation, project, mem_strdup(project->name)};
    starter->timer = timer_open(automation->loop, look, starter);
    return starter;
}

void starter_close(struct starter *starter)
{
    if (!starter)
        return;
    mirror_cancel(starter->read);
    timer_close(&starter->timer);
    json_decref(starter->trigger);
    starter->project = NULL;
    if (!starter->querying)
        free_starter(starter);
}
