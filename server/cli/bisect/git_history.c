#include "server/cli/bisect/git_history.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "common/os/process.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/submit/source.h"

#define SUBMODULE_ENTRY "160000 commit "

struct call {
    struct error *error;
    struct buffer *output;
    bool done;
    bool ok;
};

static void on_done(const struct process_result *result, void *context)
{
    struct call *call = context;
    const char *said = buffer_text(&result->errors);
    call->done = true;
    call->ok = result->ok;
    buffer_append(call->output, result->output.data, result->output.length);
    if (!result->ok)
        error_set(call->error, ERROR_SYSTEM, "git %s%s%.*s", result->ending, *said ? ": " : "",
                  (int)strcspn(said, "\n"), said);
}

/* Runs the start of a command followed by words, and adds what it prints to output. */
static bool run(struct cli *cli, const char *const *start, const char *const *words,
                struct buffer *output)
{
    struct strings argv = {0};
    while (*start)
        strings_add(&argv, *start++);
    while (*words)
        strings_add(&argv, *words++);
    struct call call = {&cli->error, output};
    struct process *process = process_run(&cli->loop, argv.items, NULL, HOUR, on_done, &call);
    while (!call.done && !cli->interrupted)
        uv_run(&cli->loop, UV_RUN_ONCE);
    if (!call.done) {
        process_cancel(process);
        error_set(&cli->error, ERROR_UNREACHABLE, "interrupted");
    }
    strings_free(&argv);
    return call.ok;
}

char *git_history_run(struct git_history *history, const char *const *words)
{
    static const char *const start[] = {"git", "--no-optional-locks", NULL};
    struct buffer output = {0};
    bool ok = run(history->cli, start, words, &output);
    char *text = ok ? text_trimmed(buffer_text(&output), output.length) : NULL;
    buffer_free(&output);
    return text;
}

bool git_history_open(struct git_history *history, struct cli *cli)
{
    *history = (struct git_history){cli};
    history->top = GIT_HISTORY_RUN(history, "rev-parse", "--show-toplevel");
    history->prefix = history->top ? GIT_HISTORY_RUN(history, "rev-parse", "--show-prefix") : NULL;
    if (history->prefix)
        return true;
    cli->error.code = ERROR_INVALID;
    return error_remedy(&cli->error, "run this in the project's git checkout");
}

void git_history_close(struct git_history *history)
{
    free(history->top);
    free(history->prefix);
    strings_free(&history->absent);
}

/* ---- A commit's files, in a folder of our own ---- */

struct copy {
    struct git_history *history;
    char *index; /* in place of the repository's */
    char *tree;
    char *lack;
};

/* Keeps git from writing to the repository, and from leaving out or adding any file. */
static bool git_into(const struct copy *copy, const char *repository, const char *folder,
                     const char *const *words, struct buffer *output)
{
    char *index = mem_printf("GIT_INDEX_FILE=%s", copy->index);
    const char *settings = "--work-tree=. -c core.sparseCheckout=false -c core.splitIndex=false "
                           "-c core.fsmonitor=false -c core.hooksPath=/dev/null "
                           "-c submodule.recurse=false";
    const char *const place[] = {"env", index, "git", "-C", folder, "--git-dir", repository};
    struct strings start = {0};
    for (size_t i = 0; i < ARRAY_SIZE(place); i++)
        strings_add(&start, place[i]);
    strings_split(&start, settings, ' ');
    bool ok = run(copy->history->cli, (const char *const *)start.items, words, output);
    strings_free(&start);
    free(index);
    return ok;
}
#define GIT_INTO(output, ...)                                                                      \
    git_into(copy, repository, folder.text, (const char *const[]){__VA_ARGS__, NULL}, output)

/* Where it is checked out, or else where git keeps one that has since been removed or moved. */
static char *find_submodule(struct git_history *history, const char *repository, const char *name,
                            const char *path)
{
    char *checked_out = mem_printf("%s/%s/.git", history->top, path);
    if (file_exists(checked_out))
        return checked_out;
    free(checked_out);
    char *place = path_join("modules", name);
    char *kept = GIT_HISTORY_RUN(history, "--git-dir", repository, "rev-parse", "--git-path", place);
    if (kept && !file_is_dir(kept))
        mem_replace(&kept, NULL);
    free(place);
    return kept;
}

static bool copy_commit(struct copy *copy, const char *repository, const char *commit,
                        const char *path);

/* entry is "COMMIT\tNAME", of the repository that is at outer. */
static bool copy_submodule(struct copy *copy, const char *repository, const char *outer,
                           const char *entry)
{
    struct git_history *history = copy->history;
    char *commit = mem_strndup(entry, strcspn(entry, "\t"));
    const char *name = entry + strlen(commit) + 1;
    char *path = *outer ? path_join(outer, name) : mem_strdup(name);
    bool is_sent = text_starts_with(path, history->prefix);
    char *own = is_sent ? find_submodule(history, repository, name, path) : NULL;
    char *found = own ? GIT_HISTORY_RUN(history, "--git-dir", own, "cat-file", "-t", commit) : NULL;
    bool ok = !found || copy_commit(copy, own, commit, path);
    if (own && !found && !copy->lack)
        copy->lack = mem_printf("the submodule %s lacks the commit %.10s; 'git fetch' there may "
                                "bring it",
                                path, commit);
    if (is_sent && !own && !strings_contain(&history->absent, path))
        strings_add(&history->absent, path);
    free(found);
    free(own);
    free(path);
    free(commit);
    return ok;
}

/* Through an index, since `git archive` leaves out what is marked export-ignore. */
static bool copy_commit(struct copy *copy, const char *repository, const char *commit,
                        const char *path)
{
    struct path folder = path_in(copy->tree, path);
    struct buffer ignored = {0}, entries = {0};
    unlink(copy->index);
    bool ok = file_make_dirs(folder.text, &copy->history->cli->error) &&
              GIT_INTO(&ignored, "read-tree", commit) &&
              GIT_INTO(&ignored, "checkout-index", "--all") &&
              GIT_INTO(&entries, "ls-tree", "-r", "-z", commit);
    for (size_t at = 0; ok && at < entries.length; at += strlen(entries.data + at) + 1) {
        const char *entry = entries.data + at;
        if (text_starts_with(entry, SUBMODULE_ENTRY))
            ok = copy_submodule(copy, repository, path, entry + strlen(SUBMODULE_ENTRY));
    }
    buffer_free(&ignored);
    buffer_free(&entries);
    return ok;
}

static bool list_tree(const char *folder, struct strings *paths, struct error *error)
{
    struct strings names = {0};
    bool ok = file_list(folder, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        char *path = text_equal(folder, ".") ? mem_strdup(names.items[i])
                                             : path_join(folder, names.items[i]);
        struct stat status;
        strings_take(paths, path);
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            ok = list_tree(path, paths, error);
    }
    strings_free(&names);
    return ok;
}

static bool send_folder(struct cli *cli, const char *folder, json_t *spec)
{
    struct strings paths = {0};
    int back = open(".", O_RDONLY | O_CLOEXEC);
    bool ok =
        (back >= 0 && chdir(folder) == 0) || error_errno(&cli->error, "cannot enter %s", folder);
    ok = ok && list_tree(".", &paths, &cli->error) && source_upload_paths(cli, &paths, spec);
    if (back >= 0 && fchdir(back) != 0)
        ok = error_errno(&cli->error, "cannot return to the checkout");
    file_close(&back);
    strings_free(&paths);
    return ok;
}

/* A link in its place does not count: it could lead out of the copy. */
static bool holds_folder(const char *tree, const char *prefix)
{
    struct path folder = path_in(tree, prefix);
    char *real = realpath(folder.text, NULL);
    bool holds = real && file_is_dir(real) && text_starts_with(real, tree);
    free(real);
    return holds;
}

static char *make_scratch_folder(struct error *error)
{
    char *name = path_temporary("ci-farm-XXXXXX");
    char *folder = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!folder) {
        error_errno(error, "cannot create %s", name);
        error_remedy(error, "set TMPDIR to a folder that you can write to");
    }
    free(name);
    return folder;
}

bool git_history_upload(struct git_history *history, const char *commit, json_t *spec, char **lack)
{
    struct cli *cli = history->cli;
    char *scratch = make_scratch_folder(&cli->error);
    if (!scratch)
        return false;
    struct copy copy = {history, path_join(scratch, "index"), path_join(scratch, "tree")};
    char *repository = GIT_HISTORY_RUN(history, "rev-parse", "--absolute-git-dir");
    bool ok = repository && copy_commit(&copy, repository, commit, "");
    if (ok && !copy.lack && !holds_folder(copy.tree, history->prefix))
        copy.lack = mem_printf("it has no folder %s", history->prefix);
    ok = ok && (copy.lack || send_folder(cli, path_in(copy.tree, history->prefix).text, spec));
    *lack = copy.lack;

    struct error ignored;
    file_remove_tree(scratch, &ignored);
    free(repository);
    free(copy.index);
    free(copy.tree);
    free(scratch);
    return ok;
}
