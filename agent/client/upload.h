/*
 * Sends one attempt's log as it grows, then its bundles, its outcome and its results. The spool is
 * the only state: the server says how much it has, so a restart of either side costs nothing. What
 * the server keeps refusing once the job has ended makes the attempt a lab fault.
 */
#pragma once

#include "agent/client/sync_client.h"
#include "common/protocol/assignment.h"
#include "common/protocol/outcome.h"

struct upload_settings {
    uv_loop_t *loop;
    struct client *client;
    const struct sync_client *link;
    const struct assignment *assignment;
    const char *spool;

    void (*unwanted)(void *context); /* the server wants no more of the log */
    void (*settled)(void *context);  /* it has accepted or refused the outcome, for good */
    void *context;
};

/* What settings points to must outlast the upload, which either callback may close. */
struct upload *upload_open(const struct upload_settings *settings);
/* The log may have grown. */
void upload_notify(struct upload *upload);
void upload_finish(struct upload *upload, const struct outcome *outcome);
void upload_close(struct upload *upload);
