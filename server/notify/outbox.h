/*
 * Letters that are owed to other services. Each is on disk before it is sent and until it has
 * arrived, so it arrives at least once.
 *
 * A destination is one project's (or the server's) letters of one kind. It gets one at a time, as
 * forges ask. Within it, letters of one thread keep their order, and a failing one holds up no
 * other thread.
 */
#pragma once

#include "server/db/store.h"
#include "server/notify/http_post.h"

#define LETTER_STATUS "status"
#define LETTER_ANNOUNCEMENT "announcement"

enum outbox_answer {
    OUTBOX_SEND,
    OUTBOX_NOT_YET, /* ask again in a moment */
    OUTBOX_NOWHERE, /* it has nowhere to go any more */
};

/*
 * Addresses a letter as it is about to go, so that no token is stored with it and a mended setting
 * applies. project is NULL for the server's own. It may amend the body.
 */
typedef enum outbox_answer outbox_writer(void *context, const char *project, const char *kind,
                                         json_t *body, struct post_request *request);

/* Before the store's first commit. */
struct outbox *outbox_open(uv_loop_t *loop, struct store *store, outbox_writer *writer,
                           void *context, struct error *error);
/* Sends no more. Letters that are added after this go at the next start. */
void outbox_stop(struct outbox *outbox);
/* Once it is stopped, and the store is no longer busy. */
void outbox_close(struct outbox *outbox);

/* Takes body over, and adds to the store's batch. */
void outbox_add(struct outbox *outbox, const char *project, const char *kind, const char *thread,
                json_t *body);
/* The letters that are still owed. */
size_t outbox_count(const struct outbox *outbox);
/* Ends the pauses of a project's letters, whose settings have changed. */
void outbox_retry_now(struct outbox *outbox, const char *project);
/* For a project that is being removed, whose rows go with it. */
void outbox_forget(struct outbox *outbox, const char *project);
