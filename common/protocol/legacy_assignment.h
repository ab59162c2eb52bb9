/* The untyped forms of the messages, until their callers have moved to the typed ones. */
#pragma once

#include "common/util/json.h"
/* Its pointers borrow from the JSON that it was read from, or from whoever filled it in. */
struct legacy_assignment {
    int64_t attempt_id;
    const char *token;
    int64_t run_id;
    int64_t job_id;
    int64_t number; /* among the job's attempts, from 1 */
    const char *project;
    const char *suite;
    const char *commit;
    const char *source; /* a bundle's digest, or NULL */
    int64_t device_id;
    const char *device_key;
    json_t *more_devices; /* array of {"id", "key"}, or NULL */
    json_t *run;          /* a script or an argv; NULL with builtin */
    const char *builtin;
    json_t *env;                 /* object of strings, or NULL */
    json_t *reports;             /* array of globs, or NULL */
    bool exit_status_only;       /* not even the console is read */
    bool excuses_failures; /* the suite has `expect` or `reruns` */
    bool allow_sanitizer_errors; /* the agent does not look for them */
    json_t *failed_tests;        /* of a rerun: array of names; else NULL */
    json_t *inputs;    /* array of digests: bundles to unpack over the source, in order; or NULL */
    json_t *siblings;  /* [{"input", "suite", "maker"}]: inputs that must not clash; or NULL */
    json_t *artifacts; /* array of globs, or NULL */
    json_t *caches;    /* array of names, or NULL */
    json_t *secret_names; /* array, or NULL */
    const char *workspace;
    const char *git_url; /* in place of source */
    const char *git_revision;
    bool untrusted; /* its code is a stranger's */
    int64_t timeout;
    int64_t shard;
    int64_t shards;
};

json_t *legacy_assignment_to_json(const struct legacy_assignment *assignment);
bool legacy_assignment_from_json(struct legacy_assignment *assignment, const json_t *json, struct error *error);

/* Over the first device and the others alike. */
size_t assignment_device_count(const struct legacy_assignment *assignment);
const char *assignment_device_key(const struct legacy_assignment *assignment, size_t index);
int64_t assignment_device_id(const struct legacy_assignment *assignment, size_t index);
