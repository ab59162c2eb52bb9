/*
 * What a run asks for: the job file, plus where its source came from. The CLI reads one from YAML
 * and the server from JSON, through the same code.
 */
#pragma once

#include "common/config/field.h"
#include "common/jobfile/expectation.h"
#include "common/jobfile/selector.h"

#define BUILTIN_SELFTEST "selftest"

/* Source that each agent fetches for itself, in place of a bundle. Zeroed if there is none. */
struct git_source {
    char *url;
    char *revision;
};

struct suite_spec {
    char *name;      /* with its variant, if it has one: "unit[PRECISION=fp16]" */
    char *base_name; /* without */
    json_t *value;   /* its settings as given; part of the run's suite_values */
    json_t *matrix;  /* as given */
    json_t
        *variant; /* its one value for each variable of the matrix, which env holds too; or NULL */
    char *where;  /* NULL for the default selector */
    struct selector selector; /* where, parsed */
    char *each;
    json_t *run;            /* a script, or an array that is an argv; NULL with builtin */
    char *builtin;          /* a suite that the agent carries */
    struct strings reports; /* globs; empty for none */
    bool exit_status_only;  /* reports: none */
    json_t *env;            /* the suite's own, over the run's */
    int64_t shards;
    bool optional;
    int64_t timeout;
    int64_t wait;
    int64_t retries;
    int64_t priority;
    int64_t reruns;
    bool allow_empty; /* a job in which no test ran passes */
    bool allow_sanitizer_errors;
    json_t *expect_value;
    struct vec expectations; /* expect_value, parsed */
    int64_t devices;         /* of one kind, on one host */
    struct strings needs;
    struct vec needed;        /* needs, as suites of this run */
    struct vec dependants;    /* those that need it */
    struct strings artifacts; /* globs */
    struct strings secrets;   /* names */
    struct strings caches;    /* names of folders that persist on a host */
    char *workspace;          /* the one absolute path at which it must see its files; or NULL */
    json_t *git_value;
    struct git_source git; /* git_value, parsed; over the run's source */
};

struct run_spec {
    char *project;
    char *main_branch; /* NULL for main, else master */
    json_t *env;
    json_t *suite_values; /* as given */
    struct suite_spec *suites;
    size_t suite_count;
    struct vec order;  /* the suites, each after those that it needs */
    bool cancel_older; /* the open runs of its project and branch that came the same way */
    json_t *git_value;
    struct git_source git; /* git_value, parsed */
    char *origin;          /* what started it, such as "push"; NULL for a person or a script */
    bool untrusted;        /* its code is a stranger's, so it gets no secrets */

    char *source; /* the digest of a bundle */
    char *branch;
    char *commit;
    bool dirty;
};

/*
 * Reads and checks document->root. On success the caller calls run_spec_free(). A file may not set
 * source, dirty, origin or untrusted for itself; the caller may add them to the root.
 */
bool run_spec_read(struct run_spec *spec, const struct document *document, struct error *error);
/* The same for JSON that came from no file. */
bool run_spec_from_json(struct run_spec *spec, json_t *json, struct error *error);
void run_spec_free(struct run_spec *spec);

const struct suite_spec *run_spec_suite(const struct run_spec *spec, const char *name);
/* Adds a remedy for a name that is no suite's: the nearest, or else the choices. Returns false. */
bool run_spec_suggest(const struct run_spec *spec, const char *name, struct error *error);
