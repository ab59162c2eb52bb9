#include "server/notify/notifications.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/protocol/device.h"
#include "common/util/text.h"
#include "server/notify/previous_status.h"
#include "server/triggers/trigger.h"

#define SECRET_FILE "announce.secret"

/* ---- Words ---- */

static const char *const VERDICT_WORDS[] = {
    [VERDICT_BLOCKED] = "blocked",
    [VERDICT_EXPIRED] = "found no device in time",
    [VERDICT_INFRA] = "met a fault of the lab",
    [VERDICT_EMPTY] = "ran no tests",
    [VERDICT_TIMEOUT] = "timed out",
    [VERDICT_FAILED] = "failed",
    [VERDICT_CRASHED] = "crashed",
};

/* "2 of 7 jobs failed: unit on NVIDIA H100, ...". Nothing that a job printed is in it. */
static char *describe_run(const struct scheduler *scheduler, const struct run *run)
{
    size_t total = run->jobs.count, count = 0;
    if (run->state != WORK_DONE)
        return mem_printf("Run %" PRId64 " is under way", run->id);
    if (run->verdict == VERDICT_CANCELLED)
        return mem_strdup("Cancelled");
    struct strings places = {0};
    for (size_t i = 0; i < total; i++) {
        const struct job *job = run->jobs.items[i];
        count += job->verdict == run->verdict;
        if (job->verdict != run->verdict || run->verdict == VERDICT_PASSED || places.count >= 5)
            continue;
        const struct device *device = scheduler_device(scheduler, job->device_id);
        char *place = mem_printf("%s%s%s", job->suite->name, device ? " on " : "",
                                 device ? device_name(device->attrs) : "");
        if (!strings_contain(&places, place))
            strings_add(&places, place);
        free(place);
    }
    char *list = strings_join(&places, ", ");
    char *text = mem_printf("%zu of %zu job%s %s%s%s", count, total, text_plural((int64_t)total),
                            run->verdict == VERDICT_PASSED ? "passed" : VERDICT_WORDS[run->verdict],
                            *list ? ": " : "", list);
    free(list);
    strings_free(&places);
    return text;
}

/* ---- Commit statuses ---- */

struct status {
    const char *origin, *branch, *commit;
    bool untrusted;
    enum verdict verdict;
    const char *description;
    const char *link;
    const struct run *run; /* or NULL */
};

static void add_status(struct automation *automation, const struct registered_project *project,
                       const struct status *status)
{
    if (!project->settings.forge || !commit_id_is_valid(status->commit) ||
        !json_object_get(project->sealed[SEALED_SETTING], SETTING_FORGE_TOKEN))
        return;
    /* A schedule may run other suites than a push does, so it must not answer for one. */
    char *context = mem_printf("ci-farm/%s%s", project->name,
                               text_equal(status->origin, ORIGIN_SCHEDULE) ? "/schedule" : "");
    json_t *body = json_object();
    json_set_text(body, "commit", status->commit);
    json_set_text(body, "context", context);
    json_set_text(body, "verdict", verdict_name(status->verdict));
    json_set_text(body, "description", status->description);
    json_set_text(body, "link", status->link);
    int64_t number;
    if (!text_starts_with(status->origin, ORIGIN_PULL))
        json_set_text(body, "branch", status->branch);
    else if (status->untrusted && text_to_int(status->origin + strlen(ORIGIN_PULL), &number))
        json_set_int(body, "fork", number);
    if (status->run && status->verdict == VERDICT_CANCELLED)
        precedent_ask(body, status->run);
    outbox_add(automation->outbox, project->name, LETTER_STATUS, status->commit, body);
    free(context);
}

void notifier_report_trigger(struct automation *automation, const struct registered_project *project,
                         const json_t *trigger, enum verdict verdict, const char *description)
{
    add_status(automation, project,
               &(struct status){json_get_text(trigger, "origin"), json_get_text(trigger, "branch"),
                                json_get_text(trigger, "commit"),
                                json_get_bool(trigger, "untrusted"), verdict, description});
}

/* A retry of such a run is one too, so it can turn a commit's status green. */
static bool is_triggered(const struct run_spec *spec, const struct registered_project *project)
{
    const char *origin = spec->origin;
    return project && origin && spec->git.url &&
           (text_equal(origin, ORIGIN_PUSH) || text_equal(origin, ORIGIN_SCHEDULE) ||
            text_starts_with(origin, ORIGIN_PULL));
}

static void add_run_status(struct automation *automation, const struct registered_project *project,
                           const struct run *run)
{
    const struct run_spec *spec = &run->spec;
    char *description = describe_run(automation->scheduler, run);
    char *link = automation_run_url(automation, run->id);
    add_status(automation, project,
               &(struct status){spec->origin, spec->branch, spec->commit, spec->untrusted,
                                run->state == WORK_DONE ? run->verdict : VERDICT_NONE, description,
                                link, run});
    free(link);
    free(description);
}

/* ---- Announcements ---- */

static bool announces(const struct registered_project *project)
{
    return project && json_object_get(project->sealed[SEALED_SETTING], SETTING_ANNOUNCE_URL);
}

/* Slack reads these three as markup, with which a branch's name could call on a whole channel. */
static json_t *new_announcement(const char *event, const char *text)
{
    struct buffer escaped = {0};
    for (; *text; text++) {
        if (strchr("&<>", *text))
            buffer_add(&escaped, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else
            buffer_add_char(&escaped, *text);
    }
    json_t *body = json_object();
    json_set_text(body, "id", digest_random().hex);
    json_set_text(body, "event", event);
    json_set_int(body, "at", clock_wall());
    json_set_text(body, "text", buffer_text(&escaped));
    buffer_free(&escaped);
    return body;
}

static void announce_run(struct automation *automation, const struct registered_project *project,
                         const struct run *run)
{
    const struct run_spec *spec = &run->spec;
    char *description = describe_run(automation->scheduler, run);
    char *link = automation_run_url(automation, run->id);
    char *thread = mem_printf("run %" PRId64, run->id);
    struct buffer text = {0};
    buffer_printf(&text, "%s, %s", spec->project, thread);
    if (spec->branch)
        buffer_printf(&text, " on %s", spec->branch);
    if (spec->commit)
        buffer_printf(&text, " at %.12s", spec->commit);
    buffer_printf(&text, ": %s%s%s", description, link ? " " : "", link ? link : "");

    json_t *facts = json_object();
    json_set_int(facts, "id", run->id);
    json_set_text(facts, "project", spec->project);
    json_set_text(facts, "branch", spec->branch);
    json_set_text(facts, "commit", spec->commit);
    json_set_text(facts, "origin", spec->origin);
    json_set_text(facts, "verdict", verdict_name(run->verdict));
    json_set_text(facts, "url", link);
    json_t *body = new_announcement("run.finished", text.data);
    json_object_set_new(body, "run", facts);
    if (automation->announce_url)
        outbox_add(automation->outbox, NULL, LETTER_ANNOUNCEMENT, thread, json_incref(body));
    if (announces(project))
        outbox_add(automation->outbox, project->name, LETTER_ANNOUNCEMENT, thread, json_incref(body));
    json_decref(body);
    buffer_free(&text);
    free(thread);
    free(link);
    free(description);
}

/* NULL for an event that is not announced. */
static const char *words_for(struct automation *automation, const struct device_event *event)
{
    if (text_equal(event->kind, "fenced")) {
        map_put_id(&automation->fenced, event->device_id, automation);
        return "is fenced";
    }
    /* A device also recovers from being occupied, which no one was told of. */
    if (text_equal(event->kind, "recovered"))
        return map_remove_id(&automation->fenced, event->device_id) ? "has recovered" : NULL;
    if (text_equal(event->kind, "missing"))
        return "is missing";
    return text_equal(event->kind, "found") ? "is back" : NULL;
}

static void announce_device(struct automation *automation, const struct device_event *event)
{
    const char *words = words_for(automation, event);
    if (!words)
        return;
    const struct device *device = scheduler_device(automation->scheduler, event->device_id);
    char *name = mem_printf("device.%s", event->kind);
    char *thread = mem_printf("device %" PRId64, device->id);
    char *text = mem_printf("%s on %s (%s) %s%s%s", device_name(device->attrs), device->host->name,
                            thread, words, event->text ? ": " : "", event->text ? event->text : "");
    json_t *facts = json_pack("{s:I,s:O}", "id", (json_int_t)device->id, "attrs", device->attrs);
    json_set_text(facts, "reason", event->text);
    json_t *body = new_announcement(name, text);
    json_object_set_new(body, "device", facts);

    if (automation->announce_url)
        outbox_add(automation->outbox, NULL, LETTER_ANNOUNCEMENT, thread, json_incref(body));
    struct map_cursor cursor = {0};
    for (const struct registered_project *project;
         (project = map_next(&automation->registry->projects, &cursor));) {
        if (announces(project) && project->settings.announce_devices)
            outbox_add(automation->outbox, project->name, LETTER_ANNOUNCEMENT, thread,
                       json_incref(body));
    }
    json_decref(body);
    free(text);
    free(thread);
    free(name);
}

/* ---- The scheduler's effects ---- */

static void note_run(struct automation *automation, const struct run *run)
{
    const struct registered_project *project = registry_find(automation->registry, run->spec.project);
    bool done = run->state == WORK_DONE;
    if (!done && map_get_id(&automation->open_runs, run->id))
        return;
    if (done)
        map_remove_id(&automation->open_runs, run->id);
    else
        map_put_id(&automation->open_runs, run->id, automation);
    if (is_triggered(&run->spec, project))
        add_run_status(automation, project, run);
    if (done && (automation->announce_url || announces(project)))
        announce_run(automation, project, run);
}

void notifier_handle_effects(struct automation *automation, const struct scheduler_effects *effects)
{
    for (size_t i = 0; i < effects->runs.count; i++)
        note_run(automation, effects->runs.items[i]);
    for (size_t i = 0; i < effects->events.count; i++)
        announce_device(automation, effects->events.items[i]);
}

bool notices_open(struct automation *automation, const struct data_dir *data, struct error *error)
{
    const struct scheduler *scheduler = automation->scheduler;
    struct map_cursor cursor = {0};
    for (const struct run *run; (run = map_next(&scheduler->runs, &cursor));)
        map_put_id(&automation->open_runs, run->id, automation);
    for (size_t i = 0; i < scheduler->devices.count; i++) {
        const struct device *device = scheduler->devices.items[i];
        if (device->health == HEALTH_QUARANTINED)
            map_put_id(&automation->fenced, device->id, automation);
    }
    if (automation->announce_url)
        automation->announce_secret = secret_file_load_or_create(path_in(data->path, SECRET_FILE).text, error);
    return !automation->announce_url || automation->announce_secret;
}

/* ---- Sending ---- */

static bool write_status(const struct automation *automation, const struct registered_project *project,
                         const json_t *body, struct post_request *request)
{
    char *token = registry_unseal(automation->registry, project, SEALED_SETTING, SETTING_FORGE_TOKEN);
    bool known = token && project->settings.forge;
    if (known) {
        const struct project_settings *settings = &project->settings;
        forge_write_status(&(struct forge_account){settings->forge, settings->api_url,
                                                   settings->repository, token},
                           body, request);
    }
    free(token);
    return known;
}

static bool write_announcement(const char *url, const char *secret, const json_t *body,
                               struct post_request *request)
{
    if (!url || !secret)
        return false;
    request->url = mem_strdup(url);
    request->body = json_to_text(body);
    /* A chat service's secret is the end of its URL, and an error page may repeat that. */
    request->secret = *path_basename(url) ? mem_strdup(path_basename(url)) : NULL;
    struct digest signature = forge_sign(secret, request->body, strlen(request->body));
    strings_take(&request->headers, mem_printf("CI-Farm-Event: %s", json_get_text(body, "event")));
    strings_take(&request->headers, mem_printf("CI-Farm-Signature: sha256=%s", signature.hex));
    return true;
}

static bool write_letter(const struct automation *automation, const char *project_name,
                         const char *kind, const json_t *body, struct post_request *request)
{
    const struct registry *registry = automation->registry;
    const struct registered_project *project = registry_find(registry, project_name);
    if (text_equal(kind, LETTER_STATUS))
        return project && write_status(automation, project, body, request);
    if (!project_name)
        return write_announcement(automation->announce_url, automation->announce_secret, body, request);
    char *url = registry_unseal(registry, project, SEALED_SETTING, SETTING_ANNOUNCE_URL);
    char *secret = registry_unseal(registry, project, SEALED_SETTING, SETTING_ANNOUNCE_SECRET);
    bool known = write_announcement(url, secret, body, request);
    free(url);
    free(secret);
    return known;
}

enum outbox_answer notices_write(void *automation, const char *project, const char *kind,
                                 json_t *body, struct post_request *request)
{
    if (!precedent_apply(automation, project, body))
        return OUTBOX_NOT_YET;
    return write_letter(automation, project, kind, body, request) ? OUTBOX_SEND : OUTBOX_NOWHERE;
}
