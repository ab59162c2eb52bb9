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

struct automation {
    /* For the owner to fill in before automation_open(); all borrowed. */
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
bool automation_open(struct automation *automation, const struct data_dir *data, struct error *error);
/* Starts nothing more, and ends what is under way; the next start takes it up again. */
void automation_stop(struct automation *automation);
/* Once the store is no longer busy. */
void automation_close(struct automation *automation);

/* Takes settings, which were read from given, over. Adds to the store's batch. */
void automation_configure(struct automation *automation, struct registered_project *project, json_t *given,
                        struct project_settings *settings);
void automation_remove(struct automation *automation, struct registered_project *project);

/* Says that the project may have a new trigger. */
void automation_wake(struct automation *automation, const char *project);

/* For the caller to free; NULL if the server does not know its own URL. */
char *automation_run_url(const struct automation *automation, int64_t run_id);

/* Runs git in the project's mirror, with its credential. */
struct git_child *automation_git(const struct automation *automation, const struct registered_project *project,
                               const char *const *arguments, int64_t deadline, git_child_done *done,
                               void *context);
struct path automation_mirror(const struct automation *automation, const struct registered_project *project);
/* The files go on another thread. */
void automation_discard_mirror(const struct automation *automation, const struct registered_project *project);
