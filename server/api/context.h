/*
 * What joins the scheduler to the store, the files and the listener. Every handler that changes
 * something takes the same steps: validate, give the scheduler its event, server_settle(), and
 * reply with server_reply_when_saved() or from a read, both of which wait for the commit.
 */
#pragma once

#include "common/os/workers.h"
#include "server/api/waiters.h"
#include "server/auth/login_throttle.h"
#include "server/auth/quota.h"
#include "server/auth/tokens.h"
#include "server/db/store.h"
#include "server/metrics/tallies.h"
#include "server/storage/disk_guard.h"
#include "server/storage/log_queue.h"
#include "server/triggers/automation.h"

struct server {
    uv_loop_t *loop;
    bool public_reads;
    struct farm *farm;
    struct store *store;
    struct tokens tokens;
    struct throttle wrong_tokens;
    int64_t max_writes; /* a minute, for each token */
    struct quota quota;
    struct registry registry;
    struct outbound outbound;
    struct slurm *slurm;
    struct log_queue logs;
    char *blob_folder;
    struct space space;
    int64_t max_space_wait;         /* see upload_space.h */
    struct map space_waits;         /* attempt id -> since when its upload is refused */
    struct workers *result_workers; /* parse, judge and free large results */
    struct map large_finishes;      /* by attempt id; see finish.c */
    struct tallies tallies;
    int64_t started_at;
    struct vec bundle_readings; /* see artifacts.c */

    struct http_request *acting; /* whose handler is being called; see audit.h */
    struct timer *deadline;
    struct waiters polls;       /* by host: for news */
    struct waiters run_waiters; /* by run: for its end */
    struct waiters log_waiters; /* by job: for more log, or a change of attempt */
    struct vec log_scans;       /* the first is under way, and the rest wait */
    struct map submissions;     /* idempotency keys that are being looked up or saved */
};

struct instant server_now(void);

/* With the farm and the registry loaded, and outbound's two URLs set. */
bool server_open_outbound(struct server *server, const struct data_folder *data,
                          struct error *error);

/* Starts the scheduler's clock. The farm must be loaded. */
void server_start(struct server *server);
void server_stop(struct server *server);

/* Carries out the scheduler's effects. Pointers to runs, jobs and attempts do not outlive this. */
void server_settle(struct server *server);

/*
 * Takes json over, and sends it once all changes so far are on disk. While the store is stalled, a
 * GET is answered without waiting, and an agent is told to try again.
 */
void server_reply_when_saved(struct http_request *request, unsigned status, json_t *json);
