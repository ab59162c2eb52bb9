#include "server/notify/outbox.h"

#include <sodium.h>
#include <stdlib.h>

#include "common/client/multi.h"
#include "common/os/clock.h"
#include "common/os/log.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/db/tables/outbox.h"

#define MOMENT 10
#define FIRST_PAUSE (SECOND / 2)
#define LONGEST_PAUSE (15 * MINUTE)
/* Long enough for an outage over a weekend. */
#define PATIENCE (3 * DAY)

struct letter {
    int64_t id;
    char *thread;
    json_t *body;
    int64_t created_at;
    int64_t tries;
    int64_t due; /* on the steady clock */
};

struct destination {
    struct outbox *outbox;
    char *project;
    char *kind;
    struct vec letters; /* oldest first */
    struct timer *timer;
    int64_t paused_until;
    struct letter *sending;
    struct http_post *post;
};

struct outbox {
    uv_loop_t *loop;
    struct store *store;
    outbox_writer *writer;
    void *context;
    struct multi *multi; /* NULL once stopped */
    struct vec destinations;
    struct timer *save_timer;
    int64_t last_id;
    int64_t saved_id; /* letters up to this one are on disk */
};

struct saving {
    struct outbox *outbox;
    int64_t last_id;
};

static void free_letter(struct letter *letter)
{
    json_decref(letter->body);
    free(letter->thread);
    free(letter);
}

/* cause is NULL for one that has arrived, or need not. */
static void end_letter(struct destination *destination, struct letter *letter, const char *cause)
{
    struct store *store = destination->outbox->store;
    if (cause) {
        log_warning("gave up on the %s of %s for %s: %s", destination->kind, letter->thread,
                    destination->project ? destination->project : "the server", cause);
        store_abandon_message(store, letter->id, destination->project, cause);
    } else {
        store_remove_message(store, letter->id);
    }
    vec_remove(&destination->letters, letter);
    free_letter(letter);
}

static int64_t backoff(int64_t tries)
{
    int64_t pause = tries < 11 ? FIRST_PAUSE << tries : LONGEST_PAUSE;
    return pause - randombytes_uniform((uint32_t)pause / 4);
}

static void on_posted(const struct post_result *result, void *context)
{
    struct destination *destination = context;
    struct letter *letter = destination->sending;
    destination->sending = NULL;
    destination->post = NULL;
    destination->paused_until = clock_monotonic() + result->pause;
    /* Its age alone would give up on the first failure after the server's own long outage. */
    bool hopeless = letter->tries >= 10 && clock_wall() - letter->created_at > PATIENCE;
    if (result->outcome == POST_DELIVERED) {
        end_letter(destination, letter, NULL);
    } else if (result->outcome == POST_REFUSED || hopeless) {
        end_letter(destination, letter, result->cause);
    } else {
        letter->due = clock_monotonic() + backoff(letter->tries++);
        store_record_message_failure(destination->outbox->store, letter->id, result->cause);
    }
    store_commit(destination->outbox->store, NULL, NULL);
    timer_start(destination->timer, 0);
}

/* Of the letters that lead their threads, the one that is due first; or NULL. */
static struct letter *next_letter(const struct destination *destination, int64_t now)
{
    struct map threads = {0};
    struct letter *next = NULL;
    for (size_t i = 0; i < destination->letters.count && (!next || next->due > now); i++) {
        struct letter *letter = destination->letters.items[i];
        if (letter->id > destination->outbox->saved_id || map_get(&threads, letter->thread))
            continue;
        map_put(&threads, letter->thread, letter);
        if (!next || letter->due < next->due)
            next = letter;
    }
    map_free(&threads, NULL);
    return next;
}

static void send_next(void *context)
{
    struct destination *destination = context;
    struct outbox *outbox = destination->outbox;
    int64_t now = clock_monotonic();
    struct letter *letter = destination->post ? NULL : next_letter(destination, now);
    if (!letter)
        return;
    int64_t due = letter->due > destination->paused_until ? letter->due : destination->paused_until;
    if (due > now) {
        timer_start(destination->timer, due - now);
        return;
    }
    struct post_request request = {0};
    enum outbox_answer answer = outbox->writer(outbox->context, destination->project,
                                               destination->kind, letter->body, &request);
    if (answer == OUTBOX_NOT_YET) {
        timer_start(destination->timer, MOMENT);
    } else if (answer == OUTBOX_SEND) {
        destination->sending = letter;
        destination->post = http_post_send(outbox->multi, &request, on_posted, destination);
    } else {
        end_letter(destination, letter, "the settings no longer say where it goes");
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
    for (struct letter *letter; (letter = vec_pop(&destination->letters));)
        free_letter(letter);
    vec_free(&destination->letters);
    free(destination->project);
    free(destination->kind);
    free(destination);
}

static void remember(const struct stored_message *stored, void *context)
{
    struct letter *letter = mem_alloc(sizeof(*letter));
    *letter = (struct letter){stored->id, mem_strdup(stored->thread), json_incref(stored->body),
                              stored->created_at};
    vec_push(&find_destination(context, stored->project, stored->kind)->letters, letter);
}

static void on_saved(void *context)
{
    struct saving *saving = context;
    struct outbox *outbox = saving->outbox;
    outbox->saved_id = saving->last_id;
    for (size_t i = 0; i < outbox->destinations.count; i++)
        timer_start(((struct destination *)outbox->destinations.items[i])->timer, 0);
    free(saving);
}

/* From a timer, so as not to cut in two the batch that a letter belongs to. */
static void await_disk(void *context)
{
    struct outbox *outbox = context;
    struct saving *saving = mem_alloc(sizeof(*saving));
    *saving = (struct saving){outbox, outbox->last_id};
    store_commit(outbox->store, on_saved, saving);
}

void outbox_add(struct outbox *outbox, const char *project, const char *kind, const char *thread,
                json_t *body)
{
    struct stored_message letter = {++outbox->last_id, project, kind, thread, body, clock_wall()};
    store_add_message(outbox->store, &letter);
    if (outbox->multi) {
        remember(&letter, outbox);
        timer_start(outbox->save_timer, 0);
    }
    json_decref(body);
}

size_t outbox_count(const struct outbox *outbox)
{
    size_t count = 0;
    for (size_t i = 0; i < outbox->destinations.count; i++)
        count += ((const struct destination *)outbox->destinations.items[i])->letters.count;
    return count;
}

void outbox_retry_now(struct outbox *outbox, const char *project)
{
    for (size_t i = 0; i < outbox->destinations.count; i++) {
        struct destination *destination = outbox->destinations.items[i];
        if (!text_equal(destination->project, project))
            continue;
        for (size_t j = 0; j < destination->letters.count; j++)
            ((struct letter *)destination->letters.items[j])->due = 0;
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

struct outbox *outbox_open(uv_loop_t *loop, struct store *store, outbox_writer *writer,
                           void *context, struct error *error)
{
    struct outbox *outbox = mem_alloc(sizeof(*outbox));
    *outbox = (struct outbox){loop, store, writer, context, http_post_open_multi(loop)};
    outbox->save_timer = timer_open(loop, await_disk, outbox);
    timer_start(outbox->save_timer, 0);
    if (store_load_outbox(store, remember, outbox, &outbox->last_id, error))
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
