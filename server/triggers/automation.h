/*
 * Runs that start by themselves, and the word of them that goes out. All on the loop's thread.
 *
 *     poller ──┐                                         ┌─▶ the forge
 *     webhook ─┼─▶ triggers ─▶ starter ─▶ run ─▶ outbox ─┤
 *     schedule ┘   (on disk)   (mirror)        (on disk) └─▶ announcements
 *
 * Each arrow into the disk is part of the transaction that causes it, so a crash loses nothing.
 */
#pragma once

#include "common/os/path.h"
#include "server/projects/registry.h"
#include "server/triggers/git_child.h"

struct outbound {
    /* For the owner to fill in before outbound_open(); all borrowed. */
    uv_loop_t *loop;
    struct store *store;
    struct scheduler *scheduler;
    struct registry *registry;
    const char *url;          /* at which people reach the server, or NULL */
    const char *announce_url; /* or NULL */
    /* Whether the queue and the disk can take another run. */
    bool (*has_room)(void *context, struct error *error);
    /* Adds a run to the store's batch and returns its id, or 0. */
    int64_t (*submit)(void *context, const struct document *job_file, struct error *error);
    /* Carries out the scheduler's effects, and commits. */
    void (*settle)(void *context);
    void *context;

    char *mirrors, *scratch, *known_hosts;
    char *announce_secret;
    struct outbox *outbox;
    bool stopped;
    struct map pollers, starters; /* by project, for those that have a git URL */
    struct map open_runs;         /* whose pending status is owed or sent */
    struct map fenced;            /* devices whose recovery is worth announcing */
};

/* Before the store's first commit, with the farm and the registry loaded. */
bool outbound_open(struct outbound *outbound, const struct data_folder *data, struct error *error);
/* Starts nothing more, and ends what is under way; the next start takes it up again. */
void outbound_stop(struct outbound *outbound);
/* Once the store is no longer busy. */
void outbound_close(struct outbound *outbound);

/* Takes settings, which were read from given, over. Adds to the store's batch. */
void outbound_configure(struct outbound *outbound, struct registration *project, json_t *given,
                        struct project_settings *settings);
void outbound_remove(struct outbound *outbound, struct registration *project);

/* Says that the project may have a new trigger. */
void outbound_wake(struct outbound *outbound, const char *project);

/* For the caller to free; NULL if the server does not know its own URL. */
char *outbound_link_to_run(const struct outbound *outbound, int64_t run_id);

/* Runs git in the project's mirror, with its credential. */
struct git_child *outbound_git(const struct outbound *outbound, const struct registration *project,
                               const char *const *arguments, int64_t deadline, git_child_done *done,
                               void *context);
struct path outbound_mirror(const struct outbound *outbound, const struct registration *project);
/* The files go on another thread. */
void outbound_discard_mirror(const struct outbound *outbound, const struct registration *project);
