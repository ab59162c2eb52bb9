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

#define FIRST_HOLD (15 * SECOND)
#define LEAVE_WAIT SECOND

struct sync_client {
    struct sync_client_settings settings;
    struct timer *timer; /* for the next call: a retry, or the deadline of the open poll */
    struct client_call *enrolment;
    struct vec polls; /* that are open; all but the newest are about to be answered or given up */
    bool enrolled;
    bool connected;
    bool leaving;
    bool over;
    int failures;

    struct digest start;
    int64_t generation;
    int64_t sequence;
    int64_t hold;        /* how long the server keeps a poll */
    int64_t quiet_since; /* when a poll last ended, or began with none open */
    json_t *inventory;
    struct digest inventory_digest;
    bool server_has_inventory;
};

struct poll {
    struct sync_client *link;
    struct client_call *call;
    int64_t sequence;
};

static void end_link(struct sync_client *link, const struct error *error)
{
    timer_stop(link->timer);
    if (!link->over)
        link->settings.ended(error, link->settings.context);
    link->over = true;
}

static void retry_later(struct sync_client *link, const char *cause)
{
    if (!link->failures)
        log_warning("%s (trying again until it answers)", cause);
    link->connected = false;
    timer_start(link->timer, client_backoff(link->failures));
    link->failures += link->failures < INT16_MAX;
}

/* ---- Enrolment ---- */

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
    struct error absent;
    json_t *identity = json_read_file(identity_file, &absent);
    bool is_ours = text_equal(json_get_text(identity, "name"), name);
    char *token = is_ours ? mem_strdup(json_get_text(identity, "token")) : NULL;
    json_decref(identity);
    return token;
}

static bool load_identity(struct sync_client *link)
{
    char *token = sync_client_read_own_token(link->settings.identity_file, link->settings.name);
    link->enrolled = token != NULL;
    if (link->enrolled)
        client_set_token(link->settings.client, token);
    free(token);
    return link->enrolled;
}

/* If the count cannot be kept, the server goes by the order in which it hears from starts. */
static int64_t count_this_start(const struct sync_client *link)
{
    struct error ignored;
    char *folder = path_parent(link->settings.identity_file);
    struct path path = path_in(folder, "starts");
    char *before = file_read_trimmed(path.text, &ignored);
    int64_t count = 0;
    if (before)
        text_to_int(before, &count);
    char *text = mem_printf("%" PRId64 "\n", ++count);
    file_replace(path.text, text, FILE_CACHED, &ignored);
    free(text);
    free(before);
    free(folder);
    return count;
}

static bool save_identity(struct sync_client *link, const char *token, struct error *error)
{
    json_t *identity = json_pack("{s:s,s:s}", "name", link->settings.name, "token", token);
    char *text = json_to_text(identity);
    link->enrolled = file_replace(link->settings.identity_file, text, FILE_DURABLE, error);
    client_set_token(link->settings.client, token);
    free(text);
    json_decref(identity);
    return link->enrolled;
}

static void on_enrolled(const struct client_reply *reply, void *context)
{
    struct sync_client *link = context;
    struct error error = reply->error;
    link->enrolment = NULL;
    if (!reply->ok && error.code == ERROR_UNREACHABLE) {
        retry_later(link, error.message);
    } else if (reply->ok &&
               save_identity(link, json_get_text_or(reply->json, "token", ""), &error)) {
        timer_start(link->timer, 0);
    } else {
        error_prefix(&error, "cannot enrol with %s", link->settings.token_file);
        end_link(link, &error);
    }
}

static void enrol(struct sync_client *link)
{
    struct error error;
    char *token = sync_client_read_enroll_token(link->settings.token_file, &error);
    if (!token) {
        end_link(link, &error);
        return;
    }
    json_t *body = json_pack("{s:s}", "name", link->settings.name);
    client_set_token(link->settings.client, token);
    link->enrolment = client_send(
        link->settings.client, &(struct client_request){"POST", "/api/v1/agent/enrol", .json = body,
                                                        .done = on_enrolled, .context = link});
    client_set_token(link->settings.client, NULL);
    json_decref(body);
    free(token);
}

/* ---- Polls ---- */

static void take_reply(struct sync_client *link, const json_t *reply)
{
    if (!link->connected)
        log_info("connected to %s as %s", client_url(link->settings.client), link->settings.name);
    link->connected = true;
    link->failures = 0;
    if (json_get_int(reply, "hold_ms") > 0)
        link->hold = json_get_int(reply, "hold_ms");
    link->server_has_inventory =
        text_equal(json_get_text(reply, "inventory_digest"), link->inventory_digest.hex);
    bool understood = link->settings.desired(reply, link->settings.context);
    if (!link->leaving)
        timer_start(link->timer, understood ? 0 : SECOND);
}

static void on_polled(const struct client_reply *reply, void *context)
{
    struct poll *poll = context;
    struct sync_client *link = poll->link;
    bool newest = poll->sequence == link->sequence;
    vec_remove(&link->polls, poll);
    free(poll);
    link->quiet_since = clock_monotonic();
    if (!newest || link->over)
        return;

    if (link->leaving) {
        end_link(link, NULL);
    } else if (reply->ok && json_is_array(json_object_get(reply->json, "attempts"))) {
        take_reply(link, reply->json);
    } else if (reply->status == 401) {
        link->enrolled = link->server_has_inventory = false;
        retry_later(link, "the server does not know this agent, so it enrols anew");
    } else if (reply->ok || reply->error.code == ERROR_UNREACHABLE) {
        retry_later(link, reply->ok ? "the server's reply is malformed" : reply->error.message);
    } else {
        end_link(link, &reply->error);
    }
}

static void send_poll(struct sync_client *link)
{
    /* The server answers the poll that we replace. One before that is on a dead connection. */
    while (link->polls.count > 1) {
        struct poll *oldest = link->polls.items[0];
        vec_remove(&link->polls, oldest);
        client_cancel(oldest->call);
        free(oldest);
    }
    struct legacy_sync_poll message = {
        .start = link->start.hex,
        .generation = link->generation,
        .sequence = ++link->sequence,
        .leaving = link->leaving,
        .inventory_digest = link->inventory_digest.hex,
        .inventory = link->server_has_inventory ? NULL : link->inventory,
    };
    link->settings.describe(&message, link->settings.context);
    json_t *body = legacy_sync_poll_to_json(&message);
    free(message.held);
    json_decref(message.health);

    struct poll *poll = mem_alloc(sizeof(*poll));
    *poll = (struct poll){.link = link, .sequence = link->sequence};
    poll->call = client_send(link->settings.client,
                             &(struct client_request){"POST", "/api/v1/agent/sync", .json = body,
                                                      .wait = link->hold, .done = on_polled,
                                                      .context = poll});
    if (!link->polls.count)
        link->quiet_since = clock_monotonic();
    vec_push(&link->polls, poll);
    json_decref(body);
    /* A link that has gone silent must not cost the lease, which is four holds or more. */
    timer_start(link->timer, link->leaving ? LEAVE_WAIT : link->hold * 3 / 2);
}

static void on_timer(void *context)
{
    struct sync_client *link = context;
    /* What has swallowed one connection has swallowed all, and to try each would cost the lease. */
    if (link->polls.count && !link->leaving &&
        clock_monotonic() - link->quiet_since > link->hold * 5 / 4) {
        client_reconnect(link->settings.client);
        link->server_has_inventory = false; /* a poll that carries it is answered at once */
    }

    if (link->leaving)
        end_link(link, NULL);
    else if (link->enrolled)
        send_poll(link);
    else if (!link->enrolment)
        enrol(link);
}

struct sync_client *sync_client_open(const struct sync_client_settings *settings, struct error *error)
{
    struct sync_client *link = mem_alloc(sizeof(*link));
    *link = (struct sync_client){.settings = *settings, .start = digest_random(), .hold = FIRST_HOLD};
    /* Say now, not after the inventory, if there is no way to enrol. */
    char *token =
        load_identity(link) ? NULL : sync_client_read_enroll_token(settings->token_file, error);
    if (!link->enrolled && !token) {
        free(link);
        return NULL;
    }
    free(token);
    link->generation = count_this_start(link);
    link->timer = timer_open(settings->loop, on_timer, link);
    return link;
}

bool sync_client_set_inventory(struct sync_client *link, json_t *inventory)
{
    if (json_equal(inventory, link->inventory))
        return false;
    char *text = json_to_text(inventory);
    json_decref(link->inventory);
    link->inventory = json_incref(inventory);
    link->inventory_digest = digest_of(text, strlen(text));
    link->server_has_inventory = false;
    free(text);
    sync_client_poll_now(link);
    return true;
}

void sync_client_poll_now(struct sync_client *link)
{
    if (link->inventory && !link->leaving && !link->over)
        timer_start(link->timer, 0);
}

bool sync_client_leave(struct sync_client *link)
{
    bool say_so = link->connected && !link->leaving && !link->over;
    link->leaving = true;
    if (say_so)
        send_poll(link);
    else
        end_link(link, NULL);
    return say_so;
}

int64_t sync_client_refusal_timeout(const struct sync_client *link)
{
    return 4 * link->hold;
}

void sync_client_close(struct sync_client *link)
{
    for (struct poll *poll; (poll = vec_pop(&link->polls));)
        free(poll);
    vec_free(&link->polls);
    timer_close(&link->timer);
    json_decref(link->inventory);
    free(link);
}
