#include "server/notify/outbox.h"

#include <stdlib.h>

#include "common/client/multi.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/backoff.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/db/tables/outbox.h"

#define NOT_YET_DELAY 10
#define FIRST_DELAY (SECOND / 2)
#define LONGEST_DELAY (15 * MINUTE)
/* This is long enough to outlast an outage over a weekend. */
#define GIVE_UP_AGE (3 * DAY)

struct message {
    int64_t id;
    char *subject;
    json_t *body;
    int64_t created_at;
    int64_t tries;
    int64_t due; /* the time of the next try, on the monotonic clock */
};

struct destination {
    struct outbox *outbox;
    char *project;
    char *kind;
    struct vec messages; /* oldest first */
    struct timer *timer;
    int64_t paused_until;
    struct message *sending;
    struct http_post *post;
};

struct outbox {
    uv_loop_t *loop;
    struct store *store;
    outbox_prepare *prepare;
    void *context;
    struct multi *multi; /* NULL once stopped */
    struct vec destinations;
    struct timer *save_timer;
    int64_t last_id;
    int64_t saved_id; /* messages up to this one are on disk */
};

struct commit {
    struct outbox *outbox;
    int64_t last_id;
};

static void free_message(struct message *message)
{
    json_decref(message->body);
    free(message->subject);
    free(message);
}

/* Removes a message. cause is NULL if it was delivered, and otherwise says why it was not. */
static void finish_message(struct destination *destination, struct message *message,
                           const char *cause)
{
    struct store *store = destination->outbox->store;
    if (cause) {
        log_warning("gave up on the %s of %s for %s: %s", destination->kind, message->subject,
                    destination->project ? destination->project : "the server", cause);
        store_abandon_message(store, message->id, destination->project, cause);
    } else {
        store_remove_message(store, message->id);
    }
    vec_remove(&destination->messages, message);
    free_message(message);
}

static void on_posted(const struct post_result *result, void *context)
{
    struct destination *destination = context;
    struct message *message = destination->sending;
    destination->sending = NULL;
    destination->post = NULL;
    destination->paused_until = clock_monotonic() + result->pause;
    /* The tries also count, or a message would get only one after a long outage of this server. */
    bool expired = message->tries >= 10 && clock_wall() - message->created_at > GIVE_UP_AGE;
    if (result->outcome == POST_DELIVERED) {
        finish_message(destination, message, NULL);
    } else if (result->outcome == POST_REFUSED || expired) {
        finish_message(destination, message, result->cause);
    } else {
        int64_t delay = backoff_delay(FIRST_DELAY, LONGEST_DELAY, message->tries++);
        message->due = clock_monotonic() + backoff_jitter(delay, delay / 4);
        store_record_message_failure(destination->outbox->store, message->id, result->cause);
    }
    store_commit(destination->outbox->store, NULL, NULL);
    timer_start(destination->timer, 0);
}

/* Considers the oldest message of each subject. Returns the one that is due first, or NULL. */
static struct message *next_message(const struct destination *destination, int64_t now)
{
    struct map subjects = {0};
    struct message *next = NULL;
    for (size_t i = 0; i < destination->messages.count && (!next || next->due > now); i++) {
        struct message *message = destination->messages.items[i];
        if (message->id > destination->outbox->saved_id || map_get(&subjects, message->subject))
            continue;
        map_put(&subjects, message->subject, message);
        if (!next || message->due < next->due)
            next = message;
    }
    map_free(&subjects, NULL);
    return next;
}

static void send_next(void *context)
{
    struct destination *destination = context;
    struct outbox *outbox = destination->outbox;
    int64_t now = clock_monotonic();
    struct message *message = destination->post ? NULL : next_message(destination, now);
    if (!message)
        return;
    int64_t due =
        message->due > destination->paused_until ? message->due : destination->paused_until;
    if (due > now) {
        timer_start(destination->timer, due - now);
        return;
    }
    struct post_request request = {0};
    enum outbox_action action = outbox->prepare(outbox->context, destination->project,
                                                destination->kind, message->body, &request);
    if (action == OUTBOX_NOT_YET) {
        timer_start(destination->timer, NOT_YET_DELAY);
    } else if (action == OUTBOX_SEND) {
        destination->sending = message;
        destination->post = http_post_send(outbox->multi, &request, on_posted, destination);
    } else {
        finish_message(destination, message, "the settings no longer give a destination");
        store_commit(outbox->store, NULL, NULL);
        timer_start(destination->timer, 0);
    }
}

static struct destination *find_destination(struct outbox *outbox, const char *project,
                                            const char *kind)
{
    for (size_t i = 0; i < outbox->destinations.count; i++) {
        struct destination *destination = outbox->destinations.items[i];
        if (text_equal(destination->project, project) && text_equal(destination->kind, kind))
            return destination;
    }
    struct destination *destination = mem_alloc(sizeof(*destination));
    *destination = (struct destination){outbox, mem_strdup(project), mem_strdup(kind)};
    destination->timer = timer_open(outbox->loop, send_next, destination);
    vec_push(&outbox->destinations, destination);
    return destination;
}

static void free_destination(struct destination *destination)
{
    http_post_cancel(destination->post);
    timer_close(&destination->timer);
    for (struct message *message; (message = vec_pop(&destination->messages));)
        free_message(message);
    vec_free(&destination->messages);
    free(destination->project);
    free(destination->kind);
    free(destination);
}

static void enqueue(const struct stored_message *stored, void *context)
{
    struct message *message = mem_alloc(sizeof(*message));
    *message = (struct message){stored->id, mem_strdup(stored->thread), json_incref(stored->body),
                                stored->created_at};
    vec_push(&find_destination(context, stored->project, stored->kind)->messages, message);
}

static void on_committed(void *context)
{
    struct commit *commit = context;
    struct outbox *outbox = commit->outbox;
    outbox->saved_id = commit->last_id;
    for (size_t i = 0; i < outbox->destinations.count; i++)
        timer_start(((struct destination *)outbox->destinations.items[i])->timer, 0);
    free(commit);
}

/* This runs from a timer, so that it does not split the batch in which a message was added. */
static void commit_new_messages(void *context)
{
    struct outbox *outbox = context;
    struct commit *commit = mem_alloc(sizeof(*commit));
    *commit = (struct commit){outbox, outbox->last_id};
    store_commit(outbox->store, on_committed, commit);
}

void outbox_add(struct outbox *outbox, const char *project, const char *kind, const char *subject,
                json_t *body)
{
    struct stored_message message = {++outbox->last_id, project, kind, subject, body, clock_wall()};
    store_add_message(outbox->store, &message);
    if (outbox->multi) {
        enqueue(&message, outbox);
        timer_start(outbox->save_timer, 0);
    }
    json_decref(body);
}

size_t outbox_count(const struct outbox *outbox)
{
    size_t count = 0;
    for (size_t i = 0; i < outbox->destinations.count; i++)
        count += ((const struct destination *)outbox->destinations.items[i])->messages.count;
    return count;
}

void outbox_retry_now(struct outbox *outbox, const char *project)
{
    for (size_t i = 0; i < outbox->destinations.count; i++) {
        struct destination *destination = outbox->destinations.items[i];
        if (!text_equal(destination->project, project))
            continue;
        for (size_t j = 0; j < destination->messages.count; j++)
            ((struct message *)destination->messages.items[j])->due = 0;
        timer_start(destination->timer, 0);
    }
}

void outbox_forget(struct outbox *outbox, const char *project)
{
    for (size_t i = outbox->destinations.count; i-- > 0;) {
        struct destination *destination = outbox->destinations.items[i];
        if (!text_equal(destination->project, project))
            continue;
        vec_remove(&outbox->destinations, destination);
        free_destination(destination);
    }
}

struct outbox *outbox_open(uv_loop_t *loop, struct store *store, outbox_prepare *prepare,
                           void *context, struct error *error)
{
    struct outbox *outbox = mem_alloc(sizeof(*outbox));
    *outbox = (struct outbox){loop, store, prepare, context, http_post_open_multi(loop)};
    outbox->save_timer = timer_open(loop, commit_new_messages, outbox);
    timer_start(outbox->save_timer, 0);
    if (store_load_outbox(store, enqueue, outbox, &outbox->last_id, error))
        return outbox;
    outbox_stop(outbox);
    outbox_close(outbox);
    return NULL;
}

void outbox_stop(struct outbox *outbox)
{
    for (struct destination *destination; (destination = vec_pop(&outbox->destinations));)
        free_destination(destination);
    timer_close(&outbox->save_timer);
    multi_close(outbox->multi);
    outbox->multi = NULL;
}

void outbox_close(struct outbox *outbox)
{
    vec_free(&outbox->destinations);
    free(outbox);
}
