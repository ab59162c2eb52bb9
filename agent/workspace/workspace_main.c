/*
 * ci-workspace VERB SPOOL [WORD...]: the supervisor's steps that parse what users supply, and so
 * have a program of their own. The current folder is the attempt's, and standard input may be a
 * pouch.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/job/secrets_fd.h"
#include "agent/job/spool.h"
#include "agent/workspace/artifacts.h"
#include "agent/workspace/checkout.h"
#include "agent/workspace/collect.h"
#include "agent/workspace/exit_status.h"
#include "agent/workspace/input_conflicts.h"
#include "agent/workspace/log_excerpt.h"
#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"

#define COLLECT_MEMORY (2 * GIB)

struct call {
    const char *spool;
    char **words;
    const struct env *secrets;
    const char *git_credential;
};

static int status_of_filling(bool ok, const struct error *error)
{
    if (ok)
        return EXIT_PASSED;
    puts(error->message);
    return error->code == ERROR_INVALID       ? SOURCE_INVALID
           : error->code == ERROR_UNREACHABLE ? SOURCE_UNREACHABLE
                                              : EXIT_NO_ANSWER;
}

/* The word is the folder of mirrors. */
static int fetch(const struct call *call)
{
    struct error error;
    struct assignment assignment = {0};
    bool ok =
        spool_read_assignment(call->spool, &assignment, &error) &&
        checkout_make(&(struct checkout){&assignment, call->git_credential, call->words[0],
                                         path_in(call->spool, SPOOL_GIT_KEY).text, call->spool},
                      &error);
    assignment_free(&assignment);
    return status_of_filling(ok, &error);
}

static bool unpack_one(const char *path, const char *what, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 ? bundle_unpack(fd, error) : error_errno(error, "cannot open %s", path);
    file_close(&fd);
    return ok || error_prefix(error, "cannot unpack %s", what);
}

static bool check_inputs(const char *spool, struct error *error)
{
    struct assignment assignment = {0};
    bool ok = spool_read_assignment(spool, &assignment, error) &&
              clashes_check(spool, &assignment, error);
    assignment_free(&assignment);
    return ok;
}

/* The words are the globs of the reports. */
static int unpack(const struct call *call)
{
    struct error error;
    struct path source = path_in(call->spool, SPOOL_SOURCE);
    bool ok = !file_exists(source.text) || unpack_one(source.text, "the source", &error);
    for (size_t i = 0, more = true; ok && more; i++) {
        char *input = mem_printf("%s/" SPOOL_INPUT, call->spool, i);
        more = file_exists(input);
        ok = !more || ((i != 1 || check_inputs(call->spool, &error)) && /* one cannot clash */
                       unpack_one(input, "the artifacts of a suite that it needs", &error));
        free(input);
    }
    return status_of_filling(ok && collect_note_shipped(call->spool, call->words, &error), &error);
}

static int collect(const struct call *call)
{
#ifndef __SANITIZE_ADDRESS__ /* which maps terabytes */
    setrlimit(RLIMIT_AS, &(struct rlimit){COLLECT_MEMORY, COLLECT_MEMORY});
#endif
    return collect_results(call->spool, call->words, call->secrets);
}

/* The word is "crashed" or "failed". */
static int excerpt(const struct call *call)
{
    struct error error;
    if (excerpt_add(call->spool, text_equal(call->words[0], "crashed"), call->secrets, &error))
        return EXIT_PASSED;
    puts(error.message);
    return EXIT_NO_ANSWER;
}

static int pack(const struct call *call)
{
    return artifacts_pack(call->spool, call->words, call->secrets);
}

static const struct {
    const char *name;
    int (*run)(const struct call *call);
    int fewest_words;
} VERBS[] = {
    {"fetch", fetch, 1},     {"unpack", unpack, 0}, {"collect", collect, 0},
    {"excerpt", excerpt, 1}, {"pack", pack, 1},
};

int main(int argc, char **argv)
{
    digest_init();
    for (size_t i = 0; i < ARRAY_SIZE(VERBS); i++) {
        if (argc < 3 + VERBS[i].fewest_words || !text_equal(argv[1], VERBS[i].name))
            continue;
        struct job_secrets secrets = secrets_fd_read(STDIN_FILENO);
        const struct env *variables = secrets.variables.entries.count ? &secrets.variables : NULL;
        int status =
            VERBS[i].run(&(struct call){argv[2], argv + 3, variables, secrets.git_credential});
        job_secrets_free(&secrets);
        return status;
    }
    fputs("ci-workspace: this helper is run by ci-agent\n", stderr);
    return EXIT_BAD_INPUT;
}
