/*
 * Uploads one attempt's log while it grows, and then its bundles, its outcome and its test results.
 * All state is in the spool, and the server reports how much it already has, so either side can
 * restart at any time. If the server keeps refusing an upload after the job has ended, the attempt
 * becomes an infrastructure error.
 */
#pragma once

#include "agent/client/sync_client.h"
#include "common/protocol/assignment.h"
#include "common/protocol/outcome.h"

struct upload_settings {
    uv_loop_t *loop;
    struct client *client;
    const struct sync_client *sync;
    const struct assignment *assignment;
    const char *spool;

    void (*unwanted)(void *context); /* the server does not want the attempt any more */
    void (*settled)(void *context);  /* the server has finally accepted or refused the outcome */
    void *context;
};

/* What settings points to must outlive the upload. Either callback may close the upload. */
struct upload *upload_open(const struct upload_settings *settings);
/* Call this when the log may have grown. */
void upload_notify(struct upload *upload);
/* Call this when the attempt has ended. It copies the outcome. */
void upload_finish(struct upload *upload, const struct outcome *outcome);
void upload_close(struct upload *upload);
