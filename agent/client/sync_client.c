#include "agent/client/sync_client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/loop.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define DEFAULT_POLL_TIMEOUT (15 * SECOND)
#define LEAVE_TIMEOUT SECOND

struct sync_client {
    struct sync_client_settings settings;
    struct timer *timer; /* for the next request: a retry, or the open poll's deadline */
    struct client_call *enroll_call;
    struct vec polls; /* open polls; all but the newest are about to end */
    bool enrolled;
    bool connected;
    bool leaving;
    bool ended;
    int failures;

    struct digest start_id;
    int64_t generation;
    int64_t sequence;
    int64_t poll_timeout; /* how long the server keeps a poll open */
    int64_t quiet_since;  /* when a poll last ended, or started with no other open */
    struct inventory_report inventory;
    struct digest inventory_digest; /* empty until the first inventory */
    bool server_has_inventory;
};

struct open_poll {
    struct sync_client *sync;
    struct client_call *call;
    int64_t sequence;
};

static void end_sync(struct sync_client *sync, const struct error *error)
{
    timer_stop(sync->timer);
    if (!sync->ended)
        sync->settings.on_ended(error, sync->settings.context);
    sync->ended = true;
}

static void retry_later(struct sync_client *sync, const char *cause)
{
    if (!sync->failures)
        log_warning("%s (trying again until it answers)", cause);
    sync->connected = false;
    timer_start(sync->timer, client_backoff(sync->failures));
    sync->failures += sync->failures < INT16_MAX;
}

/* ---- Enrollment ---- */

char *sync_client_read_enroll_token(const char *path, struct error *error)
{
    char *token = file_read_trimmed(path, error);
    if (!token)
        error_remedy(error, "give --token-file a copy of the server's enroll.token");
    else if (!client_check_token(token, error))
        error_prefix(error, "%s", path);
    else
        return token;
    free(token);
    return NULL;
}

char *sync_client_read_own_token(const char *identity_file, const char *name)
{
    struct error ignored;
    json_t *identity = file_read_json(identity_file, &ignored);
    bool name_matches = text_equal(json_get_text(identity, "name"), name);
    char *token = name_matches ? mem_strdup(json_get_text(identity, "token")) : NULL;
    json_decref(identity);
    return token;
}

static bool load_identity(struct sync_client *sync)
{
    char *token = sync_client_read_own_token(sync->settings.identity_file, sync->settings.name);
    sync->enrolled = token != NULL;
    if (sync->enrolled)
        client_set_token(sync->settings.client, token);
    free(token);
    return sync->enrolled;
}

/*
 * Returns how many times the agent has started. If the count cannot be stored, the server falls
 * back on the order in which it hears from the agent's processes.
 */
static int64_t count_this_start(const struct sync_client *sync)
{
    struct error ignored;
    char *dir = path_parent(sync->settings.identity_file);
    struct path path = path_in(dir, "starts");
    char *before = file_read_trimmed(path.text, &ignored);
    int64_t count = 0;
    if (before)
        text_to_int(before, &count);
    char *text = mem_printf("%" PRId64 "\n", ++count);
    file_replace(path.text, text, FILE_CACHED, &ignored);
    free(text);
    free(before);
    free(dir);
    return count;
}

static bool save_identity(struct sync_client *sync, const char *token, struct error *error)
{
    json_t *identity = json_pack("{s:s,s:s}", "name", sync->settings.name, "token", token);
    char *text = json_to_text(identity);
    sync->enrolled = file_replace(sync->settings.identity_file, text, FILE_DURABLE, error);
    client_set_token(sync->settings.client, token);
    free(text);
    json_decref(identity);
    return sync->enrolled;
}

static void on_enrolled(const struct client_reply *reply, void *context)
{
    struct sync_client *sync = context;
    struct error error = reply->error;
    sync->enroll_call = NULL;
    if (!reply->ok && error.code == ERROR_UNREACHABLE) {
        retry_later(sync, error.message);
    } else if (reply->ok &&
               save_identity(sync, json_get_text_or(reply->json, "token", ""), &error)) {
        timer_start(sync->timer, 0);
    } else {
        error_prefix(&error, "cannot enroll with %s", sync->settings.token_file);
        end_sync(sync, &error);
    }
}

static void enroll(struct sync_client *sync)
{
    struct error error;
    char *token = sync_client_read_enroll_token(sync->settings.token_file, &error);
    if (!token) {
        end_sync(sync, &error);
        return;
    }
    json_t *body = json_pack("{s:s}", "name", sync->settings.name);
    client_set_token(sync->settings.client, token);
    sync->enroll_call = client_send(
        sync->settings.client, &(struct client_request){"POST", "/api/v1/agent/enrol", .json = body,
                                                        .done = on_enrolled, .context = sync});
    client_set_token(sync->settings.client, NULL);
    json_decref(body);
    free(token);
}

/* ---- Polls ---- */

static void handle_reply(struct sync_client *sync, struct sync_reply *reply)
{
    if (!sync->connected)
        log_info("connected to %s as %s", client_url(sync->settings.client), sync->settings.name);
    sync->connected = true;
    sync->failures = 0;
    if (reply->poll_timeout > 0)
        sync->poll_timeout = reply->poll_timeout;
    sync->server_has_inventory = text_equal(reply->inventory_digest, sync->inventory_digest.hex);
    bool understood = sync->settings.on_reply(reply, sync->settings.context);
    if (!sync->leaving)
        timer_start(sync->timer, understood ? 0 : SECOND);
}

static void on_polled(const struct client_reply *reply, void *context)
{
    struct open_poll *poll = context;
    struct sync_client *sync = poll->sync;
    bool newest = poll->sequence == sync->sequence;
    vec_remove(&sync->polls, poll);
    free(poll);
    sync->quiet_since = clock_monotonic();
    if (!newest || sync->ended)
        return;

    struct sync_reply parsed;
    if (sync->leaving) {
        end_sync(sync, NULL);
    } else if (reply->ok && sync_reply_from_json(&parsed, reply->json)) {
        handle_reply(sync, &parsed);
        sync_reply_free(&parsed);
    } else if (reply->status == 401) {
        sync->enrolled = sync->server_has_inventory = false;
        retry_later(sync, "the server does not know this agent, so it enrolls again");
    } else if (reply->ok || reply->error.code == ERROR_UNREACHABLE) {
        retry_later(sync, reply->ok ? "the server's reply is malformed" : reply->error.message);
    } else {
        end_sync(sync, &reply->error);
    }
}

static void send_poll(struct sync_client *sync)
{
    /* The server answers a replaced poll immediately, so any older poll has a dead connection. */
    while (sync->polls.count > 1) {
        struct open_poll *oldest = sync->polls.items[0];
        vec_remove(&sync->polls, oldest);
        client_cancel(oldest->call);
        free(oldest);
    }
    struct sync_poll message = {
        .start_id = sync->start_id.hex,
        .generation = sync->generation,
        .sequence = ++sync->sequence,
        .leaving = sync->leaving,
        .inventory_digest = sync->inventory_digest.hex,
        .inventory = sync->server_has_inventory ? NULL : &sync->inventory,
    };
    sync->settings.fill_poll(&message, sync->settings.context);
    json_t *body = sync_poll_to_json(&message);
    sync_poll_free(&message);

    struct open_poll *poll = mem_alloc(sizeof(*poll));
    *poll = (struct open_poll){.sync = sync, .sequence = sync->sequence};
    poll->call = client_send(sync->settings.client,
                             &(struct client_request){"POST", "/api/v1/agent/sync", .json = body,
                                                      .wait = sync->poll_timeout, .done = on_polled,
                                                      .context = poll});
    if (!sync->polls.count)
        sync->quiet_since = clock_monotonic();
    vec_push(&sync->polls, poll);
    json_decref(body);
    /* Poll again if the server stays silent. The lease lasts at least four poll timeouts. */
    timer_start(sync->timer, sync->leaving ? LEAVE_TIMEOUT : sync->poll_timeout * 3 / 2);
}

static void on_timer(void *context)
{
    struct sync_client *sync = context;
    /*
     * If one connection is silently dropping packets, the others probably are too. Trying each in
     * turn would take longer than the lease.
     */
    if (sync->polls.count && !sync->leaving &&
        clock_monotonic() - sync->quiet_since > sync->poll_timeout * 5 / 4) {
        client_reconnect(sync->settings.client);
        sync->server_has_inventory = false; /* a poll with an inventory is answered immediately */
    }

    if (sync->leaving)
        end_sync(sync, NULL);
    else if (sync->enrolled)
        send_poll(sync);
    else if (!sync->enroll_call)
        enroll(sync);
}

struct sync_client *sync_client_open(const struct sync_client_settings *settings,
                                     struct error *error)
{
    struct sync_client *sync = mem_alloc(sizeof(*sync));
    *sync = (struct sync_client){
        .settings = *settings, .start_id = digest_random(), .poll_timeout = DEFAULT_POLL_TIMEOUT};
    /* If the agent cannot enroll, fail now instead of after the first inventory. */
    char *token =
        load_identity(sync) ? NULL : sync_client_read_enroll_token(settings->token_file, error);
    if (!sync->enrolled && !token) {
        free(sync);
        return NULL;
    }
    free(token);
    sync->generation = count_this_start(sync);
    sync->timer = timer_open(settings->loop, on_timer, sync);
    return sync;
}

bool sync_client_set_inventory(struct sync_client *sync, struct inventory_report inventory)
{
    json_t *json = inventory_report_to_json(&inventory);
    char *text = json_to_text(json);
    struct digest digest = digest_of(text, strlen(text));
    free(text);
    json_decref(json);
    inventory_report_free(&sync->inventory);
    sync->inventory = inventory;
    if (text_equal(digest.hex, sync->inventory_digest.hex))
        return false;
    sync->inventory_digest = digest;
    sync->server_has_inventory = false;
    sync_client_poll_now(sync);
    return true;
}

void sync_client_poll_now(struct sync_client *sync)
{
    if (*sync->inventory_digest.hex && !sync->leaving && !sync->ended)
        timer_start(sync->timer, 0);
}

bool sync_client_leave(struct sync_client *sync)
{
    bool notify = sync->connected && !sync->leaving && !sync->ended;
    sync->leaving = true;
    if (notify)
        send_poll(sync);
    else
        end_sync(sync, NULL);
    return notify;
}

int64_t sync_client_refusal_timeout(const struct sync_client *sync)
{
    return 4 * sync->poll_timeout;
}

void sync_client_close(struct sync_client *sync)
{
    for (struct open_poll *poll; (poll = vec_pop(&sync->polls));)
        free(poll);
    vec_free(&sync->polls);
    timer_close(&sync->timer);
    inventory_report_free(&sync->inventory);
    free(sync);
}
