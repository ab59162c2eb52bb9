#include "agent/attempt.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/client/upload.h"
#include "agent/devices/inventory.h"
#include "agent/exec/orphan_killer.h"
#include "agent/exec/watchdog.h"
#include "agent/health/device_set.h"
#include "agent/job/commit_file.h"
#include "agent/job/secrets_fd.h"
#include "agent/job/spool.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/util/text.h"

struct attempt {
    struct agent *agent;
    struct attempt_record *holding;
    json_t *json; /* which assignment borrows from */
    struct legacy_assignment assignment;
    json_t *pouch; /* its secrets, until the supervisor has them */
    size_t bundles_awaited;
    char *spool;
    char *workspace;   /* has the spool's name */
    bool is_untouched; /* that workspace, by its job */
    struct device_set *party;
    int64_t awaits_inventory; /* by its count, or 0 */
    struct upload *upload;
    int wake;
    struct watch *watch;
    struct watchdog *watchdog;
    bool kept_being_stopped; /* its supervisor, which the watchdog has killed */
    struct sweep *sweep;
    struct outcome outcome;
};

/* ---- Events ---- */

static void stop_listening(struct attempt *attempt)
{
    watch_close(&attempt->watch);
    watchdog_close(&attempt->watchdog);
    file_close(&attempt->wake);
}

static void on_discharged(void *context)
{
    attempt_handle(context, EVENT_ENDED);
}

/* Nothing of it runs any more, but what its outcome means depends on the state of its devices. */
static void end(struct attempt *attempt)
{
    device_set_release(attempt->party, &attempt->outcome, on_discharged, attempt);
}

static void end_with(struct attempt *attempt, enum ending ending, const char *note)
{
    attempt->outcome = (struct outcome){0};
    outcome_set(&attempt->outcome, ending, note);
    end(attempt);
}

static void end_with_fault(struct attempt *attempt, const char *note)
{
    end_with(attempt, ENDING_INFRA_ERROR, note);
}

static void on_swept(void *context)
{
    struct attempt *attempt = context;
    attempt->sweep = NULL;
    struct disk_guard *disk_guard = &attempt->agent->disk_guard;
    disk_guard_count_processes(disk_guard); /* the launcher may have been unable to fork */
    if (attempt->kept_being_stopped)
        end_with_fault(attempt, "the job's supervisor was stopped again and again, and had to be "
                                "killed; check that the job sends no SIGSTOP to its parent");
    else if (disk_guard_check(disk_guard))
        end_with_fault(attempt, disk_guard->is_disk_low ? "the agent's disk filled up"
                                                   : "the host's process table filled up");
    else
        end_with_fault(attempt,
                       "the job's supervisor was killed, its disk is full, or its host restarted");
}

static void end_from_spool(struct attempt *attempt)
{
    struct error error;
    json_t *json = json_read_file(path_in(attempt->spool, SPOOL_OUTCOME).text, &error);
    bool known = json && outcome_from_json(&attempt->outcome, json, &error);
    attempt->is_untouched = json_get_bool(json, SPOOL_UNTOUCHED);
    json_decref(json);
    attempt->kept_being_stopped = watchdog_killed_supervisor(attempt->watchdog);
    stop_listening(attempt);
    cache_evictor_request(&attempt->agent->caches);
    if (attempt->assignment.git_url)
        cache_evictor_request(&attempt->agent->mirrors);
    /* The spool is not synced, so after a power cut the outcome may be there and the log not. */
    if (known && file_size(path_in(attempt->spool, SPOOL_LOG).text) >= attempt->outcome.log_length)
        end(attempt);
    else
        attempt->sweep = sweep_start(&attempt->agent->loop, attempt->workspace, on_swept, attempt);
}

/* The run's other jobs are to get the same commit, so the server is told without delay. */
static void report_commit(struct attempt *attempt)
{
    char *commit = attempt->holding->commit;
    if (attempt->assignment.git_url && !*commit && commit_file_read(attempt->spool, commit) &&
        !text_equal(commit, attempt->assignment.git_revision))
        sync_client_poll_now(attempt->agent->link);
}

static void on_wake(int fd, int events, void *context)
{
    (void)events;
    struct attempt *attempt = context;
    char bytes[4096];
    bool has_writer = read(fd, bytes, sizeof(bytes)) != 0;
    report_commit(attempt);
    if (!has_writer || file_exists(path_in(attempt->spool, SPOOL_OUTCOME).text))
        end_from_spool(attempt);
    else
        upload_notify(attempt->upload);
}

static void listen_for_wakes(struct attempt *attempt)
{
    attempt->watch = watch_open(&attempt->agent->loop, attempt->wake, on_wake, attempt);
    watch_for(attempt->watch, UV_READABLE | UV_DISCONNECT);
    attempt->watchdog = watchdog_open(&attempt->agent->launcher, attempt->spool);
}

static void on_admitted(const char *refusal, void *context)
{
    if (refusal)
        end_with(context, ENDING_DECLINED, refusal);
    else
        attempt_handle(context, EVENT_PREPARED);
}

/* Its device has failed under it, so it might hang until its timeout. */
static void on_alarm(void *context)
{
    supervisor_stop(((struct attempt *)context)->spool);
}

static void seek_admission(struct attempt *attempt)
{
    struct inventory_refresh *stock = &attempt->agent->inventory_refresh;
    if (!attempt->awaits_inventory && device_set_is_monitored(attempt->party))
        attempt->awaits_inventory = inventory_refresh_if_stale(stock);
    if (attempt->awaits_inventory > stock->count)
        return;
    attempt->awaits_inventory = 0;
    device_set_acquire(attempt->party, stock->inventory, on_admitted, attempt);
}

void attempts_proceed(struct agent *agent)
{
    for (size_t i = agent->attempt_table.all.count; i-- > 0;) {
        struct attempt *attempt = ((struct attempt_record *)agent->attempt_table.all.items[i])->owner;
        if (attempt->awaits_inventory)
            seek_admission(attempt);
    }
}

static void on_bundle(const struct error *error, void *context)
{
    struct attempt *attempt = context;
    if (error) {
        bundle_downloads_cancel(&attempt->agent->sources, attempt);
        end_with_fault(attempt, error->message);
    } else if (!--attempt->bundles_awaited) {
        seek_admission(attempt);
    }
}

static void get_bundle(struct attempt *attempt, const char *digest, const char *name)
{
    attempt->bundles_awaited += !bundle_downloads_get(
        &attempt->agent->sources, digest, path_in(attempt->spool, name).text, on_bundle, attempt);
}

static void get_bundles(struct attempt *attempt)
{
    const struct legacy_assignment *assignment = &attempt->assignment;
    if (assignment->source)
        get_bundle(attempt, assignment->source, SPOOL_SOURCE);
    for (size_t i = 0; i < json_array_size(assignment->inputs); i++) {
        char *name = mem_printf(SPOOL_INPUT, i);
        get_bundle(attempt, json_string_value(json_array_get(assignment->inputs, i)), name);
        free(name);
    }
    if (!attempt->bundles_awaited)
        seek_admission(attempt);
}

static void on_unwanted(void *context)
{
    attempt_handle(context, EVENT_UNWANTED);
}

static void on_settled(void *context)
{
    attempt_handle(context, EVENT_SETTLED);
}

/* ---- Actions ---- */

static void launch(struct attempt *attempt)
{
    struct agent *agent = attempt->agent;
    struct error error;
    if (prepare_attempt(&agent->run, &attempt->assignment, device_set_devices(attempt->party),
                        attempt->spool, attempt->workspace, &error))
        attempt->wake = supervisor_start(&agent->launcher, attempt->spool, attempt->pouch, &error);
    json_decref(attempt->pouch);
    attempt->pouch = NULL;

    if (attempt->wake >= 0)
        listen_for_wakes(attempt);
    else
        end_with_fault(attempt, error.message);
}

static void drop(struct attempt *attempt)
{
    struct agent *agent = attempt->agent;
    folders_drop(&agent->folders, path_basename(attempt->spool), attempt->is_untouched);
    attempt_release(attempt);
    lifetime_update(agent);
}

void attempt_handle(struct attempt *attempt, enum attempt_event event)
{
    unsigned actions = attempt_state_step(attempt->holding, event);
    if (actions & ACTION_POLL)
        sync_client_poll_now(attempt->agent->link);
    if (actions & ACTION_LAUNCH)
        launch(attempt);
    else if (actions & ACTION_STOP)
        supervisor_stop(attempt->spool);
    else if (actions & ACTION_FINISH)
        upload_finish(attempt->upload, &attempt->outcome);
    else if (actions & ACTION_DROP)
        drop(attempt);
}

/* ---- Lifetime ---- */

static struct attempt *create(struct agent *agent, json_t *json,
                              const struct legacy_assignment *assignment, const char *name,
                              enum attempt_phase state)
{
    struct attempt *attempt = mem_alloc(sizeof(*attempt));
    *attempt = (struct attempt){
        .agent = agent,
        .holding = attempt_state_add(&agent->attempt_table, assignment->token, assignment->device_key, state),
        .json = json_incref(json),
        .assignment = *assignment,
        .spool = path_join(agent->run.spool_dir, name),
        .workspace = path_join(agent->run.work_dir, name),
        .party = device_set_open(&agent->monitors, agent->inventory_refresh.inventory, assignment),
        .wake = -1,
    };
    attempt->holding->owner = attempt;
    device_set_on_quarantine(attempt->party, on_alarm, attempt);
    for (size_t i = 1; i < assignment_device_count(assignment); i++)
        strings_add(&attempt->holding->devices, assignment_device_key(assignment, i));
    attempt->upload = upload_open(
        &(struct upload_settings){&agent->loop, agent->client, agent->link, &attempt->assignment,
                                  attempt->spool, on_unwanted, on_settled, attempt});
    return attempt;
}

bool attempt_begin(struct agent *agent, json_t *json)
{
    struct legacy_assignment assignment;
    struct error error;
    if (!legacy_assignment_from_json(&assignment, json, &error)) {
        log_warning("%s", error.message);
        return false;
    }
    log_info("job %" PRId64 " starts: %s, %s", assignment.job_id, assignment.project,
             assignment.suite);
    char *name = mem_printf("%" PRId64 "-%.6s", assignment.job_id, digest_random().hex);
    struct attempt *attempt = create(agent, json, &assignment, name, PHASE_PREPARING);
    free(name);
    attempt->pouch = pouch_take(json);
    if (assignment.untrusted)
        json_object_del(attempt->pouch, POUCH_SECRETS);

    const char *no_room = disk_guard_check(&agent->disk_guard);
    if (no_room)
        end_with(attempt, ENDING_DECLINED, no_room);
    else if (!folders_make(&agent->folders, path_basename(attempt->spool), &error) ||
             !json_overwrite_file(path_in(attempt->spool, SPOOL_ASSIGNMENT).text, json, &error))
        end_with_fault(attempt, error.message);
    else if (!pouch_check(attempt->pouch, assignment.secret_names, &error))
        end_with(attempt, ENDING_NOT_STARTED, error.message);
    else
        get_bundles(attempt);
    return true;
}

/* A spool in which nothing ever ran is not adopted: the server will send its assignment again. */
static bool adopt(struct agent *agent, const char *name)
{
    struct path spool = path_in(agent->run.spool_dir, name);
    struct legacy_assignment assignment;
    struct error error;
    json_t *json = json_read_file(path_in(spool.text, SPOOL_ASSIGNMENT).text, &error);
    /* Listen before looking, so that an end between the two is not missed. */
    int wake = supervisor_listen(spool.text);
    bool alive = wake >= 0 && supervisor_is_alive(spool.text);
    bool adopted = json && legacy_assignment_from_json(&assignment, json, &error) &&
                   (alive || file_exists(path_in(spool.text, SPOOL_LOG).text));
    if (adopted) {
        log_info("job %" PRId64 " is picked up again", assignment.job_id);
        struct attempt *attempt = create(agent, json, &assignment, name, PHASE_RUNNING);
        attempt->wake = wake;
        device_set_reacquire(attempt->party);
        if (alive) {
            listen_for_wakes(attempt);
            on_wake(wake, UV_READABLE, attempt);
        } else {
            end_from_spool(attempt);
        }
    } else {
        file_close(&wake);
    }
    json_decref(json);
    return adopted;
}

void attempts_adopt(struct agent *agent)
{
    struct strings spools = {0};
    struct strings adopted = {0};
    file_list(agent->run.spool_dir, &spools, &(struct error){0});
    for (size_t i = 0; i < spools.count; i++) {
        if (adopt(agent, spools.items[i]))
            strings_add(&adopted, spools.items[i]);
    }
    folders_drop_others(&agent->folders, &adopted);
    strings_free(&spools);
    strings_free(&adopted);
}

void attempt_release(struct attempt *attempt)
{
    stop_listening(attempt);
    sweep_forget(attempt->sweep);
    device_set_close(attempt->party);
    bundle_downloads_cancel(&attempt->agent->sources, attempt);
    upload_close(attempt->upload);
    attempt_state_remove(&attempt->agent->attempt_table, attempt->holding);
    json_decref(attempt->json);
    json_decref(attempt->pouch);
    free(attempt->spool);
    free(attempt->workspace);
    free(attempt);
}
