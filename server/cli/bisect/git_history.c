#include "server/cli/bisect/git_history.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/git/git_process.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/submit/source.h"

#define SUBMODULE_ENTRY "160000 commit "

static bool run_git(struct cli *cli, struct git_call call)
{
    call.profile = GIT_PROFILE_USER;
    return git_process_run(&cli->loop, &call, HOUR, &cli->interrupted, &cli->error);
}

char *git_history_run(struct git_history *history, const char *const *words)
{
    struct buffer output = {0};
    bool ok = run_git(history->cli, (struct git_call){.args = words, .output = &output});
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
    strings_free(&history->missing_submodules);
}

/* ---- Exporting a commit to a temporary directory ---- */

struct commit_copy {
    struct git_history *history;
    char *index; /* a temporary index file, used instead of the repository's */
    char *tree;
    char *skip_reason;
};

/* Runs git with dir as its work tree and with the temporary index. */
static bool run_git_in_copy(const struct commit_copy *copy, const char *repository, const char *dir,
                            const char *const *args, struct buffer *output)
{
    return run_git(copy->history->cli,
                   (struct git_call){dir, args, .output = output, .git_dir = repository,
                                     .index_file = copy->index});
}
#define RUN_GIT_IN_COPY(output, ...)                                                               \
    run_git_in_copy(copy, repository, dir.text, GIT_ARGS(__VA_ARGS__), output)

/*
 * Returns a submodule's git directory, or NULL if it was never checked out. It also finds a
 * submodule that has since been removed or moved, because git keeps those under modules/.
 */
static char *find_submodule(struct git_history *history, const char *repository, const char *name,
                            const char *path)
{
    char *checked_out = mem_printf("%s/%s/.git", history->top, path);
    if (file_exists(checked_out))
        return checked_out;
    free(checked_out);
    char *module_path = path_join("modules", name);
    char *git_dir =
        GIT_HISTORY_RUN(history, "--git-dir", repository, "rev-parse", "--git-path", module_path);
    if (git_dir && !file_is_dir(git_dir))
        mem_replace(&git_dir, NULL);
    free(module_path);
    return git_dir;
}

static bool copy_commit(struct commit_copy *copy, const char *repository, const char *commit,
                        const char *path);

/* entry is "COMMIT\tNAME". outer is the path of the repository that contains the submodule. */
static bool copy_submodule(struct commit_copy *copy, const char *repository, const char *outer,
                           const char *entry)
{
    struct git_history *history = copy->history;
    char *commit = mem_strndup(entry, strcspn(entry, "\t"));
    const char *name = entry + strlen(commit) + 1;
    char *path = *outer ? path_join(outer, name) : mem_strdup(name);
    bool is_uploaded = text_starts_with(path, history->prefix);
    char *git_dir = is_uploaded ? find_submodule(history, repository, name, path) : NULL;
    char *found =
        git_dir ? GIT_HISTORY_RUN(history, "--git-dir", git_dir, "cat-file", "-t", commit) : NULL;
    bool ok = !found || copy_commit(copy, git_dir, commit, path);
    if (git_dir && !found && !copy->skip_reason)
        copy->skip_reason = mem_printf(
            "the submodule %s lacks the commit %.10s; try 'git fetch' in it", path, commit);
    if (is_uploaded && !git_dir && !strings_contain(&history->missing_submodules, path))
        strings_add(&history->missing_submodules, path);
    free(found);
    free(git_dir);
    free(path);
    free(commit);
    return ok;
}

/* This uses an index, because `git archive` omits the files that are marked export-ignore. */
static bool copy_commit(struct commit_copy *copy, const char *repository, const char *commit,
                        const char *path)
{
    struct path dir = path_in(copy->tree, path);
    struct buffer ignored = {0}, entries = {0};
    unlink(copy->index);
    bool ok = file_make_dirs(dir.text, &copy->history->cli->error) &&
              RUN_GIT_IN_COPY(&ignored, "read-tree", commit) &&
              RUN_GIT_IN_COPY(&ignored, "checkout-index", "--all") &&
              RUN_GIT_IN_COPY(&entries, "ls-tree", "-r", "-z", commit);
    for (size_t at = 0; ok && at < entries.length; at += strlen(entries.data + at) + 1) {
        const char *entry = entries.data + at;
        if (text_starts_with(entry, SUBMODULE_ENTRY))
            ok = copy_submodule(copy, repository, path, entry + strlen(SUBMODULE_ENTRY));
    }
    buffer_free(&ignored);
    buffer_free(&entries);
    return ok;
}

static bool list_tree(const char *dir, struct strings *paths, struct error *error)
{
    struct strings names = {0};
    bool ok = file_list(dir, &names, error);
    for (size_t i = 0; ok && i < names.count; i++) {
        char *path =
            text_equal(dir, ".") ? mem_strdup(names.items[i]) : path_join(dir, names.items[i]);
        struct stat status;
        strings_take(paths, path);
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            ok = list_tree(path, paths, error);
    }
    strings_free(&names);
    return ok;
}

static bool upload_dir(struct cli *cli, const char *dir, json_t *spec)
{
    struct strings paths = {0};
    int previous_dir = open(".", O_RDONLY | O_CLOEXEC);
    bool ok =
        (previous_dir >= 0 && chdir(dir) == 0) || error_errno(&cli->error, "cannot enter %s", dir);
    ok = ok && list_tree(".", &paths, &cli->error) && source_upload_paths(cli, &paths, spec);
    if (previous_dir >= 0 && fchdir(previous_dir) != 0)
        ok = error_errno(&cli->error, "cannot return to the checkout");
    file_close(&previous_dir);
    strings_free(&paths);
    return ok;
}

/* Returns whether tree has the directory prefix. A link that leads out of tree does not count. */
static bool contains_dir(const char *tree, const char *prefix)
{
    struct path dir = path_in(tree, prefix);
    char *real = realpath(dir.text, NULL);
    bool contains = real && file_is_dir(real) && text_starts_with(real, tree);
    free(real);
    return contains;
}

static char *make_temporary_dir(struct error *error)
{
    char *name = path_temporary("ci-farm-XXXXXX");
    char *dir = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!dir) {
        error_errno(error, "cannot create %s", name);
        error_remedy(error, "set TMPDIR to a directory that you can write to");
    }
    free(name);
    return dir;
}

bool git_history_upload(struct git_history *history, const char *commit, json_t *spec,
                        char **skip_reason)
{
    struct cli *cli = history->cli;
    char *scratch = make_temporary_dir(&cli->error);
    if (!scratch)
        return false;
    struct commit_copy copy = {history, path_join(scratch, "index"), path_join(scratch, "tree")};
    char *repository = GIT_HISTORY_RUN(history, "rev-parse", "--absolute-git-dir");
    bool ok = repository && copy_commit(&copy, repository, commit, "");
    if (ok && !copy.skip_reason && !contains_dir(copy.tree, history->prefix))
        copy.skip_reason = mem_printf("it has no directory %s", history->prefix);
    ok =
        ok && (copy.skip_reason || upload_dir(cli, path_in(copy.tree, history->prefix).text, spec));
    *skip_reason = copy.skip_reason;

    struct error ignored;
    file_remove_tree(scratch, &ignored);
    free(repository);
    free(copy.index);
    free(copy.tree);
    free(scratch);
    return ok;
}
