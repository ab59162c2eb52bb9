#include "server/cli/submit/source.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/jobfile/spec_checks.h"
#include "common/os/bundle.h"
#include "common/os/data_dir.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/os/process.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/cli/views/progress_bar.h"

/* Outside a checkout nothing says what is source, so a large folder is most likely a mistake. */
#define LOOSE_SIZE_LIMIT (256 * MIB)
#define LOOSE_FILE_LIMIT 50000
#define REMEDY "run from the project's folder, or add --no-source"

struct listing {
    struct cli *cli;
    struct strings paths;
    int64_t size;
    bool unvouched; /* git status does not cover some file: untracked, or told to look away */
};

static bool is_data_folder(const char *path)
{
    return file_exists(path_in(path, DATA_DIR_MARKER).text);
}

/* The length of the longest start of an absolute path that is a folder holding name; or -1. */
static int nearest_holder(const char *path, const char *name)
{
    char *folder = mem_strdup(path);
    bool found = file_exists(path_in(folder, name).text);
    for (char *slash; !found && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        found = file_exists(path_in(folder, name).text);
    }
    int length = found ? (int)strlen(folder) : -1;
    free(folder);
    return length;
}

/* Refuses a data folder and any part of one. A checkout or a job's workspace in it is no part. */
static bool check_not_farm_data(const char *current, struct error *error)
{
    int data = nearest_holder(current, DATA_DIR_MARKER);
    return data < 0 || nearest_holder(current, ".git") > data ||
           text_starts_with(current + data, "/" DATA_DIR_WORK "/") ||
           error_set(error, ERROR_INVALID, "%.*s is a farm's data folder; " REMEDY, data, current);
}

/* ---- In a git checkout ---- */

struct git_call {
    bool done;
    bool ok;
    struct buffer *output;
    struct error *error;
};

static void on_git_done(const struct process_result *result, void *context)
{
    struct git_call *call = context;
    const char *said = buffer_text(&result->errors);
    call->done = true;
    call->ok = result->ok;
    buffer_append(call->output, result->output.data, result->output.length);
    if (!result->ok)
        error_set(call->error, ERROR_SYSTEM, "git %s%s%.*s; mend that, or add --no-source",
                  result->ending, *said ? ": " : "", (int)strcspn(said, "\n"), said);
}

static bool git(struct cli *cli, const char *folder, const char *words, struct buffer *output)
{
    struct strings argv = {0};
    strings_split(&argv, "git --no-optional-locks -C", ' ');
    strings_add(&argv, folder);
    strings_split(&argv, words, ' ');
    struct git_call call = {.output = output, .error = &cli->error};
    process_run(&cli->loop, argv.items, NULL, 10 * MINUTE, on_git_done, &call);
    while (!call.done)
        uv_run(&cli->loop, UV_RUN_ONCE);
    strings_free(&argv);
    return call.ok;
}

/* What git printed, or NULL if it failed or printed nothing. */
static char *git_says(struct cli *cli, const char *words)
{
    struct buffer output = {0};
    bool ok = git(cli, ".", words, &output) && output.length;
    char *text = ok ? text_trimmed(output.data, output.length) : NULL;
    buffer_free(&output);
    return text;
}

/* Below a data folder, or below a link: git still lists what a folder held before it became one. */
static bool is_out_of_bounds(const char *path)
{
    char *folder = mem_strdup(path);
    bool out = false;
    for (char *slash; !out && (slash = strrchr(folder, '/'));) {
        struct stat status;
        *slash = '\0';
        out = is_data_folder(folder) || (lstat(folder, &status) == 0 && S_ISLNK(status.st_mode));
    }
    free(folder);
    return out;
}

static bool list_checkout(struct listing *listing, const char *folder)
{
    struct buffer output = {0};
    bool ok =
        git(listing->cli, folder, "ls-files -z -v --cached --others --exclude-standard", &output);
    const char *previous = "";
    /* Each entry is a letter, a space and a path. A file in conflict has several in a row. */
    for (size_t at = 0; ok && at + 2 < output.length; at += strlen(output.data + at) + 1) {
        const char *name = output.data + at + 2;
        char *path = text_equal(folder, ".") ? mem_strdup(name) : path_join(folder, name);
        struct stat status;
        if (!text_equal(name, previous) && lstat(path, &status) == 0 && !is_out_of_bounds(path)) {
            listing->unvouched |= output.data[at] != 'H';
            if (S_ISDIR(status.st_mode) && file_exists(path_in(path, ".git").text))
                ok = list_checkout(listing, path); /* a submodule */
            else
                strings_add(&listing->paths, path);
        }
        previous = name;
        free(path);
    }
    buffer_free(&output);
    return ok;
}

/* A folder that its checkout ignores is on its own. */
static bool is_in_checkout(struct cli *cli, const char *current)
{
    bool found = nearest_holder(current, ".git") >= 0;
    char *ignored = found && !file_exists(".git") ? git_says(cli, "check-ignore .") : NULL;
    found &= !ignored;
    free(ignored);
    return found;
}

/* Whether --commit has the files of HEAD. If it names a commit of the checkout, sets its full id.
 */
static bool read_given_commit(struct cli *cli, json_t *spec)
{
    const char *given = cli->flags.commit;
    if (!*given || !spec_check_git_revision(given, &(struct error){0}))
        return false;
    char *ask_commit = mem_printf("rev-parse --verify --quiet %s^{commit}", given);
    char *ask_tree = mem_printf("rev-parse --verify --quiet %s^{tree}", given);
    char *commit = git_says(cli, ask_commit);
    char *tree = git_says(cli, ask_tree);
    char *own_tree = git_says(cli, "rev-parse --verify --quiet HEAD^{tree}");
    bool same = commit && text_equal(tree, own_tree);
    json_set_text(spec, "commit", commit);
    free(own_tree);
    free(tree);
    free(commit);
    free(ask_tree);
    free(ask_commit);
    return same;
}

static void describe_checkout(const struct listing *listing, json_t *spec)
{
    char *commit = git_says(listing->cli, "rev-parse --verify --quiet HEAD");
    char *branch = git_says(listing->cli, "symbolic-ref --short --quiet HEAD");
    char *changes = git_says(listing->cli, "status --porcelain --untracked-files=no");
    const char *given = listing->cli->flags.commit;
    json_set_text(spec, "commit", given ? NULL : commit);
    json_set_text(spec, "branch", branch);
    bool is_other_commit = given && !read_given_commit(listing->cli, spec);
    json_set_bool(spec, "dirty", changes || listing->unvouched || is_other_commit);
    free(commit);
    free(branch);
    free(changes);
}

/* ---- Anywhere else ---- */

static bool list_loose(struct listing *listing, const char *folder)
{
    struct error *error = &listing->cli->error;
    struct strings names = {0};
    bool ok = file_list(folder, &names, error) || error_remedy(error, REMEDY);
    for (size_t i = 0; ok && i < names.count; i++) {
        char *path = text_equal(folder, ".") ? mem_strdup(names.items[i])
                                             : path_join(folder, names.items[i]);
        struct stat status;
        if (lstat(path, &status) == 0 && !(S_ISDIR(status.st_mode) && is_data_folder(path))) {
            strings_add(&listing->paths, path);
            listing->size += S_ISREG(status.st_mode) ? status.st_size : 0;
            if (listing->size > LOOSE_SIZE_LIMIT || listing->paths.count > LOOSE_FILE_LIMIT)
                ok = error_set(error, ERROR_INVALID,
                               "this folder is no git checkout and holds more than %s or %d "
                               "files; " REMEDY,
                               units_size(LOOSE_SIZE_LIMIT).text, LOOSE_FILE_LIMIT);
            else if (S_ISDIR(status.st_mode))
                ok = list_loose(listing, path);
        }
        free(path);
    }
    strings_free(&names);
    return ok;
}

static bool holds_home(const char *current)
{
    const char *variable = getenv("HOME");
    char *home = variable ? realpath(variable, NULL) : NULL;
    size_t length = text_equal(current, "/") ? 0 : strlen(current);
    bool holds = home && text_starts_with(home, current) && (!home[length] || home[length] == '/');
    free(home);
    return holds;
}

static bool list_source(struct listing *listing, json_t *spec)
{
    struct error *error = &listing->cli->error;
    char current[PATH_MAX];
    if (!getcwd(current, sizeof(current)))
        return error_errno(error, "cannot find the current folder");
    if (!check_not_farm_data(current, error))
        return false;
    if (!is_in_checkout(listing->cli, current))
        return holds_home(current) ? error_set(error, ERROR_INVALID,
                                               "this would send your whole home folder; " REMEDY)
                                   : list_loose(listing, ".");
    if (!list_checkout(listing, "."))
        return false;
    strings_sort(&listing->paths);
    describe_checkout(listing, spec);
    return true;
}

/* ---- Sending ---- */

static bool pack(const struct strings *paths, int bundle, struct error *error)
{
    struct progress_bar meter = {"Packing the source"};
    for (size_t i = 0; i < paths->count; i++) {
        struct stat status;
        if (lstat(paths->items[i], &status) == 0 && S_ISREG(status.st_mode))
            meter.total += status.st_size;
    }
    struct bundle_writer writer = {bundle, BUNDLE_REPRODUCIBLE, progress_bar_update, &meter};
    bool ok = bundle_pack(&writer, paths, error);
    progress_bar_finish(&meter);
    return ok || error_remedy(error, "mend that, or add --no-source");
}

static bool upload(struct cli *cli, int bundle, json_t *spec)
{
    struct digest digest;
    if (!digest_of_file(bundle, &digest))
        return error_errno(&cli->error, "cannot read the bundle back");
    struct path route = path_in("/api/v1/sources", digest.hex);
    json_t *response = cli_get(cli, "%s", route.text);
    if (!response && cli->error.code == ERROR_NOT_FOUND) {
        struct progress_bar meter = {"Sending the source", lseek(bundle, 0, SEEK_END)};
        response = cli_call(cli, (struct client_request){
                                   "PUT", route.text, .file = bundle, .file_length = meter.total,
                                   .on_sent = progress_bar_update, .meter = &meter, .wait = 5 * MINUTE});
        progress_bar_finish(&meter);
    }
    json_set_text(spec, "source", digest.hex);
    json_decref(response);
    return response != NULL;
}

bool source_upload_paths(struct cli *cli, const struct strings *paths, json_t *spec)
{
    char *name = path_temporary("ci-farm-XXXXXX");
    int bundle = mkostemp(name, O_CLOEXEC);
    bool ok = true;
    if (bundle >= 0)
        unlink(name);
    else
        ok = error_errno(&cli->error, "cannot create %s", name) ||
             error_remedy(&cli->error, "set TMPDIR to a folder that you can write to");
    ok = ok && pack(paths, bundle, &cli->error) && upload(cli, bundle, spec);
    file_close(&bundle);
    free(name);
    return ok;
}

bool source_upload(struct cli *cli, json_t *spec)
{
    struct listing listing = {cli};
    bool ok = list_source(&listing, spec) && source_upload_paths(cli, &listing.paths, spec);
    strings_free(&listing.paths);
    return ok;
}
