/* Command lines: getopt_long over a table of fields, with --help and --version for every command.
 */
#pragma once

#include "common/config/field.h"

#define CI_FARM_VERSION "0.1.0"

struct command_syntax {
    const char *name;        /* "ci-farm run" */
    const char *usage;       /* what follows the name; one form a line */
    const char *description; /* lines of at most 80 columns */
    const struct field *fields;
    bool takes_config; /* --config FILE holds the same fields as keys; flags win */
    bool takes_json;   /* --json */
};

struct arguments {
    struct strings words;   /* what is not a flag */
    struct strings command; /* what follows "--" */
    bool has_command;       /* there was a "--" */
    bool json;
};

enum options_result {
    OPTIONS_PROCEED,
    OPTIONS_ANSWERED, /* help or the version was printed */
    OPTIONS_INVALID,
};

/* argv[0] is skipped. Whatever the result, the caller frees target's fields and arguments. */
enum options_result options_parse(const struct command_syntax *syntax, int argc, char **argv,
                                  void *target, struct arguments *arguments, struct error *error);
void arguments_free(struct arguments *arguments);

/* Checks that exactly count words were given, and nothing after "--". */
bool options_expect_positional(const struct command_syntax *syntax, const struct arguments *arguments,
                          size_t count, struct error *error);

/* Sets the error for a word that names no command. Returns false. */
bool options_unknown_command(const char *program, const char *word, const char *const *commands,
                             struct error *error);
