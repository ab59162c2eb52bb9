#include "agent/agent.h"

#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/devices/inventory.h"
#include "agent/cache/shortage.h"
#include "agent/sandbox/job_user_check.h"
#include "agent/os/ownership.h"
#include "common/os/log.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/protocol/device.h"
#include "common/util/units.h"

#define REPORT_WAIT (5 * SECOND)

/* ---- Inventory ---- */

static void log_inventory(const json_t *inventory)
{
    const json_t *devices = json_object_get(inventory, "devices");
    const json_t *problems = json_object_get(inventory, "problems");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *attrs = json_object_get(json_array_get(devices, i), "attrs");
        log_info("device: %s (%s)", device_name(attrs), json_get_text(attrs, "type"));
    }
    for (size_t i = 0; i < json_array_size(problems); i++)
        log_warning("%s", json_get_text(json_array_get(problems, i), "message"));
}

static void adopt_once(struct agent *agent)
{
    if (agent->adopted)
        return;
    attempt_adopt_all(&agent->attempt_context);
    agent->adopted = true;
    lifetime_update(agent);
}

static void on_inventory(json_t *inventory, void *context)
{
    struct agent *agent = context;
    if (sync_client_set_inventory(agent->link, inventory) && agent->accepted)
        log_inventory(inventory);
    wards_follow_inventory(&agent->monitors, inventory);
    adopt_once(agent);
    attempt_resume_waiting(&agent->attempt_context);
}

static void take_inventory(void *context)
{
    inventory_refresh_now(&((struct agent *)context)->inventory_refresh);
}

static void on_health_changed(enum health_state state, void *context)
{
    struct agent *agent = context;
    sync_client_poll_now(agent->link);
    if (state == HEALTH_QUARANTINED) /* it may be gone, or its driver broken */
        take_inventory(agent);
}

static void on_space_changed(void *context)
{
    sync_client_poll_now(((struct agent *)context)->link);
}

/* ---- The link ---- */

static void describe_holdings(struct legacy_sync_poll *poll, void *context)
{
    struct agent *agent = context;
    attempt_state_describe(&agent->attempt_table, poll);
    poll->health = wards_describe(&agent->monitors);
    disk_guard_describe(&agent->disk_guard, agent->inventory_refresh.inventory, poll->health);
    term_describe(agent, poll);
}

static bool on_desired_state(const json_t *reply, void *context)
{
    struct agent *agent = context;
    struct vec unwanted = {0};
    struct vec assignments = {0};
    bool understood = true;
    if (!agent->accepted)
        log_inventory(agent->inventory_refresh.inventory);
    agent->accepted = true;
    wards_obey(&agent->monitors, json_object_get(reply, "devices"));
    struct sync_reply parsed;
    sync_reply_from_json(&parsed, reply);
    attempt_state_compare(&agent->attempt_table, &parsed, &unwanted, &assignments);
    for (size_t i = 0; i < unwanted.count; i++)
        attempt_handle(((struct attempt_record *)unwanted.items[i])->owner, EVENT_UNWANTED);
    for (size_t i = 0; i < assignments.count && !agent->over; i++)
        understood &= attempt_begin(&agent->attempt_context, assignments.items[i]);
    vec_free(&unwanted);
    vec_free(&assignments);
    sync_reply_free(&parsed);
    term_obey(agent, reply);
    return understood;
}

static void end_jobs(struct agent *agent)
{
    for (size_t i = agent->attempt_table.all.count; i-- > 0;)
        attempt_handle(((struct attempt_record *)agent->attempt_table.all.items[i])->owner, EVENT_UNWANTED);
}

static void on_link_ended(const struct error *error, void *context)
{
    struct agent *agent = context;
    agent->over = agent->inventory_refresh.stopped = true;
    if (error)
        *agent->error = *error;
    /* Another agent has our name and the server has given up our jobs; or no start will follow. */
    if (error && (error->code == ERROR_CONFLICT || agent->settings->term.lifetime))
        end_jobs(agent);
}

/* ---- Lifetime ---- */

static void on_terminate(void *context)
{
    struct agent *agent = context;
    log_info("stopping; %zu jobs carry on, and report when the agent is back",
             agent->attempt_table.all.count);
    sync_client_leave(agent->link);
}

static void on_interrupt(void *context)
{
    struct agent *agent = context;
    agent->monitors.settings.leaving = true;
    adopt_once(agent);
    log_info("stopping, and ending %zu jobs", agent->attempt_table.all.count);
    end_jobs(agent);
    /* Their outcomes let the server try them elsewhere now, and not when the lease is over. */
    agent->reporting = sync_client_leave(agent->link); /* false at a second Ctrl-C */
    timer_start(agent->report_timer, agent->settings->grace + REPORT_WAIT);
}

static void on_finish_signal(void *context)
{
    term_finish(context, "SIGUSR1 asks");
}

static void on_lifetime_over(void *context)
{
    struct agent *agent = context;
    log_info("its lifetime of %s is over", units_duration(agent->settings->term.lifetime).text);
    if (!agent->over && !agent->reporting)
        on_interrupt(agent);
}

static void stop_reporting(void *context)
{
    ((struct agent *)context)->reporting = false;
}

static bool open_folders(struct agent *agent, struct error *error)
{
    const struct data_dir *data = &agent->data;
    if (!data_dir_open(&agent->data, agent->settings->data, error))
        return false;
    agent->identity_file = path_join(data->path, LINK_IDENTITY_FILE);
    agent->disk_guard.dir = data->path;
    agent->run.spool_dir = data_dir_make(data, "spool", error);
    agent->run.work_dir = data_dir_make(data, DATA_DIR_WORK, error);
    agent->run.cache_dir = agent->caches.lru_dir.dir = data_dir_make(data, "cache", error);
    agent->run.mirror_dir = agent->mirrors.lru_dir.dir =
        data_dir_make(data, "mirrors", error);
    agent->monitors.settings.folder = data_dir_make(data, "canary", error);
    agent->monitors.settings.chart_folder = path_join(data->path, "health");
    agent->run.bundle_dir = agent->sources.cache.lru_dir.dir =
        data_dir_make(data, "sources", error);
    agent->sources.draft_folder = data_dir_make_empty(data, "downloads", error);
    return agent->run.spool_dir && agent->run.work_dir && agent->run.cache_dir &&
           agent->run.mirror_dir && agent->run.bundle_dir && agent->monitors.settings.folder &&
           agent->sources.draft_folder && shortage_create_markers(data->path, error) &&
           helper_programs_find(&agent->run.helpers, path_in(data->path, "icd").text, error);
}

/* Jobs run elsewhere, so the path must be absolute. A link stays one, to be pointed anew. */
static bool find_setup(struct agent *agent, struct error *error)
{
    const char *given = agent->settings->setup;
    char current[PATH_MAX] = "";
    if (!given)
        return true;
    if (access(given, R_OK) != 0 || (*given != '/' && !getcwd(current, sizeof(current))))
        return error_errno(error, "cannot read the setup script %s", given) ||
               error_remedy(error, "mend 'setup'");
    agent->run.setup = agent->setup = *current ? path_join(current, given) : mem_strdup(given);
    return true;
}

static bool find_job_user(struct agent *agent, struct error *error)
{
    if (!agent->settings->job_user)
        return true;
    agent->job_user = job_user_check_find(agent->settings->job_user, error);
    agent->disk_guard.user = agent->caches.user = agent->mirrors.user = agent->job_user;
    /* Root has no use for groups, and a thread that borrows the user's rights would keep them. */
    if (agent->job_user)
        setgroups(0, NULL);
    return agent->job_user != NULL;
}

/* Without a job user, it takes back what an earlier start has lent. */
static bool lend_folders(struct agent *agent, struct error *error)
{
    const struct agent_settings *settings = agent->settings;
    const struct job_user *user = agent->job_user;
    const struct run_settings *run = &agent->run;
    struct job_user_check isolation = {settings->job_user, user, agent->data.path, settings->token_file,
                                  agent->setup};
    if (user && !(job_user_check_run(&isolation, error) && ownership_allow_traversal(agent->data.path, error) &&
                  ownership_allow_traversal(run->work_dir, error)))
        return false;
    return helper_programs_set_user(&agent->run.helpers, user, error) &&
           ownership_set_dir(run->cache_dir, user, error) &&
           ownership_set_dir(run->mirror_dir, user, error) &&
           ownership_set_dir(agent->monitors.settings.folder, user, error);
}

static void on_attempt_dropped(void *agent)
{
    lifetime_update(agent);
}

static struct attempt_context make_attempt_context(struct agent *agent)
{
    return (struct attempt_context){
        .loop = &agent->loop,
        .run = &agent->run,
        .table = &agent->attempt_table,
        .client = agent->client,
        .sync = agent->link,
        .downloads = &agent->sources,
        .inventory_refresh = &agent->inventory_refresh,
        .monitors = &agent->monitors,
        .disk_guard = &agent->disk_guard,
        .caches = &agent->caches,
        .mirrors = &agent->mirrors,
        .launcher = &agent->launcher,
        .on_dropped = on_attempt_dropped,
        .callback_context = agent,
    };
}

static bool open_agent(struct agent *agent, struct error *error)
{
    const struct agent_settings *settings = agent->settings;
    if (!name_check("host", settings->name, error) ||
        !labels_add(agent->labels, settings->labels, error) || !find_setup(agent, error) ||
        !find_job_user(agent, error))
        return false;
    char *url = client_clean_url(settings->server, error);
    if (!url)
        return false;
    agent->client = agent->sources.client = client_open(&agent->loop, url, &settings->trust, error);
    free(url);
    if (!agent->client || !open_folders(agent, error) || !lend_folders(agent, error))
        return false;
    agent->launcher.program = agent->run.helpers.launcher;

    struct sync_client_settings link = {
        .loop = &agent->loop,
        .client = agent->client,
        .name = settings->name,
        .token_file = settings->token_file,
        .identity_file = agent->identity_file,
        .describe = describe_holdings,
        .desired = on_desired_state,
        .ended = on_link_ended,
        .context = agent,
    };
    agent->sources.link = agent->link = sync_client_open(&link, error);
    agent->attempt_context = make_attempt_context(agent);
    return agent->link != NULL;
}

static void serve(struct agent *agent)
{
    struct signal_watch *traps[] = {
        signal_watch_open(&agent->loop, SIGTERM, on_terminate, agent),
        signal_watch_open(&agent->loop, SIGINT, on_interrupt, agent),
        signal_watch_open(&agent->loop, SIGHUP, take_inventory, agent),
        signal_watch_open(&agent->loop, SIGUSR1, on_finish_signal, agent),
    };
    term_start(agent, on_lifetime_over);
    agent->report_timer = timer_open(&agent->loop, stop_reporting, agent);
    inventory_refresh_start(&agent->inventory_refresh);
    cache_evictor_request(&agent->sources.cache);
    cache_evictor_request(&agent->mirrors);
    cache_evictor_request(&agent->caches);
    disk_guard_start(&agent->disk_guard, &agent->loop);
    while (!agent->over || agent->inventory_refresh.taking || (agent->reporting && agent->attempt_table.all.count))
        uv_run(&agent->loop, UV_RUN_ONCE);

    while (agent->attempt_table.all.count)
        attempt_release(((struct attempt_record *)agent->attempt_table.all.items[0])->owner);
    disk_guard_close(&agent->disk_guard);
    wards_close(&agent->monitors);
    inventory_refresh_close(&agent->inventory_refresh);
    term_close(agent);
    timer_close(&agent->report_timer);
    for (size_t i = 0; i < ARRAY_SIZE(traps); i++)
        signal_watch_close(&traps[i]);
}

static void close_agent(struct agent *agent)
{
    launcher_client_close(&agent->launcher);
    cache_evictor_stop(&agent->sources.cache);
    cache_evictor_stop(&agent->mirrors);
    cache_evictor_stop(&agent->caches);
    if (agent->client)
        client_close(agent->client);
    if (agent->link)
        sync_client_close(agent->link);
    loop_finish(&agent->loop);

    helper_programs_free(&agent->run.helpers);
    free(agent->run.spool_dir);
    free(agent->run.work_dir);
    bundle_downloads_free(&agent->sources);
    lru_dir_free(&agent->mirrors.lru_dir);
    lru_dir_free(&agent->caches.lru_dir);
    free(agent->setup);
    free(agent->job_user);
    free(agent->identity_file);
    json_decref(agent->labels);
    free(agent->monitors.settings.folder);
    free(agent->monitors.settings.chart_folder);
    data_dir_close(&agent->data);
}

bool agent_run(const struct agent_settings *settings, struct error *error)
{
    struct agent agent = {
        .settings = settings,
        .data = {.lock = -1},
        .run = {.grace = settings->grace, .log_cap = settings->log_cap},
        .sources = {.loop = &agent.loop, .cache = {&agent.loop, {.cap = settings->source_cache}}},
        .mirrors = {&agent.loop, {.cap = settings->git_cache}},
        .caches = {&agent.loop, {.cap = settings->job_cache}},
        .disk_guard = {.min_free = settings->min_free,
                  .caches = {&agent.sources.cache, &agent.caches, &agent.mirrors},
                  .changed = on_space_changed,
                  .context = &agent},
        .launcher = {.loop = &agent.loop, .socket = -1},
        .labels = json_object(),
        .error = error,
    };
    agent.inventory_refresh = (struct inventory_refresh){
        {&agent.loop, &agent.run.helpers, agent.labels, settings->host_slots, on_inventory, &agent},
        settings->check_every,
    };
    agent.monitors.settings = (struct ward_settings){
        .loop = &agent.loop,
        .helpers = &agent.run.helpers,
        .policy = {settings->check_every, settings->held_above},
        .canary_timeout = settings->canary_timeout,
        .settle = settings->grace,
        .changed = on_health_changed,
        .context = &agent,
    };
    uv_loop_init(&agent.loop);
    if (open_agent(&agent, error)) {
        error->code = ERROR_NONE;
        serve(&agent);
    }
    close_agent(&agent);
    return error->code == ERROR_NONE;
}
