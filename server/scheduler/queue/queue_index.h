/*
 * Within server/scheduler: the index that pairs waiting jobs with free devices without scanning
 * either.
 *
 *     pool    the devices that one selector matches, split by one `each`
 *     group   those of them that share a value of `each`; a job belongs to one group
 *     lane    one project's waiting jobs in a group that ask the same of a device
 *
 * A device knows the groups that it is in, so one that comes free looks only at their lanes. A new
 * selector is matched against the fleet once; its pool is then kept up to date, and outlives its
 * jobs in case the selector comes again.
 */
#pragma once

#include "server/scheduler/queue/activity.h"
#include "server/scheduler/scheduler.h"

struct pool {
    char *key;
    struct selector selector;
    char *each;
    struct map groups;
    size_t device_count;
    size_t job_count;      /* waiting, expanded or not */
    struct vec unexpanded; /* jobs that wait for a first device to match */
    struct heap_node unused;

    char *mismatch; /* why no device matches, as of that revision of the fleet */
    int64_t mismatch_revision;
};

struct group {
    struct pool *pool;
    char *key;
    struct vec members;  /* of struct membership */
    struct heap free;    /* of the same; the device that has waited longest comes first */
    struct heap lasting; /* the same again; the one whose agent stays longest comes first */
    struct vec lanes;
    size_t activities[ACTIVITY_COUNT]; /* how many members have each */
    bool ready;                        /* in farm->ready_groups */
};

struct lane {
    struct group *group;
    struct project *project;
    int64_t devices;                 /* that each of its jobs needs */
    const struct host *avoided;      /* where its jobs met a lab fault; or NULL */
    int64_t span_class;              /* see lifetime.h */
    const struct map *lacking_tools; /* hosts; see missing_tools.h */
    struct heap jobs;
};

struct membership {
    struct device *device;
    struct group *group;
    struct heap_node turn;
    struct heap_node stay;
    enum activity activity;
};

/* The selector must be valid. The pool stays until scheduler_clear_effects() at least. */
struct pool *pools_get(struct scheduler *scheduler, const char *selector, const char *each);
/* The groups that have devices, in the order of their first devices. */
void pools_list_groups(const struct pool *pool, struct vec *groups);
/* Drops the pools that have gone unused longest, beyond a few. */
void pools_trim(struct scheduler *scheduler);
void pools_free(struct scheduler *scheduler);

void pools_add_job(struct scheduler *scheduler, struct job *job);
void pools_remove_job(struct scheduler *scheduler, struct job *job);
/* Moves a job that is in a lane to the right one, after a change in the hosts that it avoids. */
void pools_update_lane(struct scheduler *scheduler, struct job *job);

/* The jobs that wait in the device's groups. */
void pools_list_jobs(const struct device *device, struct vec *jobs);

/* After a device is added or retired, or its attributes change. Jobs left without a device follow
 * it. */
void pools_place_device(struct scheduler *scheduler, struct device *device);
/* After anything that may have changed whether the device can take a job. */
void pools_set_free(struct scheduler *scheduler, struct device *device, bool is_free);

struct job *pools_first_job(const struct lane *lane);
struct device *pools_member(const struct group *group, size_t index);
