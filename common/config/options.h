/* Parses a command line with getopt_long and a table of fields. Adds --help and --version. */
#pragma once

#include "common/config/field.h"

#define CI_FARM_VERSION "0.1.0"

struct command_syntax {
    const char *name;        /* "ci-farm run" */
    const char *usage;       /* the synopsis after the name, with one form on each line */
    const char *description; /* lines of at most 80 columns */
    const struct field *fields;
    bool takes_config; /* accepts --config FILE with the same fields; flags override the file */
    bool takes_json;   /* accepts --json */
};

struct arguments {
    struct strings positional; /* the positional arguments */
    struct strings command;    /* the arguments after "--" */
    bool has_command;          /* there was a "--" */
    bool json;
};

enum options_result {
    OPTIONS_PROCEED,
    OPTIONS_ANSWERED, /* help or the version was printed */
    OPTIONS_INVALID,
};

/* Skips argv[0]. Whatever the result, the caller frees target's fields and the arguments. */
enum options_result options_parse(const struct command_syntax *syntax, int argc, char **argv,
                                  void *target, struct arguments *arguments, struct error *error);
void arguments_free(struct arguments *arguments);

/* Checks that there are exactly count positional arguments, and nothing after "--". */
bool options_expect_positional(const struct command_syntax *syntax,
                               const struct arguments *arguments, size_t count,
                               struct error *error);

/* Sets the error for an unknown command, and suggests a similar one. Returns false. */
bool options_unknown_command(const char *program, const char *word, const char *const *commands,
                             struct error *error);
