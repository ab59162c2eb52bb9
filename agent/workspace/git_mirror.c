#include "agent/workspace/git_mirror.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"

#define SHORTEST_ID 4
#define WHOLE_ID 40

static bool is_hex(const char *revision)
{
    return !revision[strspn(revision, "0123456789abcdefABCDEF")];
}

/* A fetch that was cut short can leave a commit without all that belongs to it. */
static char *find_commit(const struct mirror *mirror, const char *name)
{
    struct buffer id = {0};
    struct error absent;
    char *peeled = mem_printf("%s^{commit}", name);
    bool found =
        git_run(&(struct git_call){mirror->folder,
                                   GIT_WORDS("--git-dir=.", "rev-parse", "--verify", peeled),
                                   .output = &id},
                &absent);
    buffer_truncate(&id, strcspn(buffer_text(&id), "\n"));
    found = found && git_run(&(struct git_call){mirror->folder,
                                                GIT_WORDS("--git-dir=.", "rev-list", "--objects",
                                                          "--quiet", id.data, "--not", "--all")},
                             &absent);
    char *commit = found ? mem_strdup(id.data) : NULL;
    buffer_free(&id);
    free(peeled);
    return commit;
}

static bool fetch(const struct mirror *mirror, const char *refspec, struct error *error)
{
    /* With a single name, pruning would take "main" for a ref that has gone. */
    const char *pruning = strchr(refspec, '*') ? "--prune" : "--no-prune";
    const char *const *words =
        GIT_WORDS("--git-dir=.", "fetch", "--quiet", "--no-tags", pruning, "--update-shallow",
                  "--no-recurse-submodules", "--", mirror->url, refspec);
    return git_run(&(struct git_call){mirror->folder, words, mirror->login}, error);
}

static char *fetch_commit(const struct mirror *mirror, const char *revision, struct error *error)
{
    /* A server knows "main", and "main~2" is worked out here. */
    char *base = mem_strndup(revision, strcspn(revision, "~^"));
    /* Each keeps a ref, so that the next fetch can tell the server what we have. */
    char *ref = mem_printf("refs/wanted/%.16s", digest_of(base, strlen(base)).hex);
    char *refspec = mem_printf("+%s:%s", base, ref);
    char *name = mem_printf("%s%s", ref, revision + strlen(base));
    bool fetched = fetch(mirror, refspec, error);
    /* No server takes a short id, and old ones take no id at all. */
    if (!fetched && is_hex(base) && strlen(base) >= SHORTEST_ID &&
        (error->code == ERROR_NOT_FOUND || error->code == ERROR_SYSTEM)) {
        fetched = fetch(mirror, "+refs/*:refs/all/*", error);
        mem_replace(&name, revision);
    }
    char *commit = fetched ? find_commit(mirror, name) : NULL;
    if (fetched && !commit)
        error_set(error, ERROR_NOT_FOUND, "it names no commit, or several");
    free(name);
    free(refspec);
    free(ref);
    free(base);
    return commit;
}

static bool start_afresh(const struct mirror *mirror, struct error *error)
{
    bool ok = file_remove_tree(mirror->folder, error) && file_make_dirs(mirror->folder, error) &&
              git_run(&(struct git_call){mirror->folder,
                                         GIT_WORDS("init", "--quiet", "--bare", "--template=")},
                      error);
    if (!ok)
        error->code = ERROR_SYSTEM;
    return ok;
}

char *mirror_obtain(const struct mirror *mirror, const char *revision, struct error *error)
{
    if (file_exists(path_in(mirror->folder, "HEAD").text)) {
        bool is_id = is_hex(revision) && strlen(revision) == WHOLE_ID;
        char *commit = is_id ? find_commit(mirror, revision) : NULL;
        commit = commit ? commit : fetch_commit(mirror, revision, error);
        /* Otherwise the fault may be the mirror's: a lock left by a kill, a file cut by a crash. */
        if (commit || error->code != ERROR_SYSTEM)
            return commit;
    }
    return start_afresh(mirror, error) ? fetch_commit(mirror, revision, error) : NULL;
}
