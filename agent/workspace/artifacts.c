#include "agent/workspace/artifacts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/job/spool.h"
#include "agent/workspace/artifact_filter.h"
#include "agent/workspace/exit_status.h"
#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/os/wildcard.h"
#include "common/util/map.h"
#include "common/util/text.h"

/* Only a selected path's last component can be a link, so packing and unpacking follow none. */
struct selection {
    struct strings paths;
    struct map seen;
    struct strings unsearchable; /* directories that may hide a match */
    struct map walked;           /* directories whose contents have been selected */
};

char *artifacts_resolve(const char *path)
{
    char root[PATH_MAX];
    char *real = getcwd(root, sizeof(root)) ? realpath(path, NULL) : NULL;
    if (!real)
        return NULL;
    size_t length = strlen(root);
    bool inside = text_starts_with(real, root) && (!real[length] || real[length] == '/');
    char *relative = inside ? mem_strdup(real + length + (real[length] == '/')) : NULL;
    free(real);
    return relative;
}

static char *join(const char *dir, const char *name)
{
    return *dir ? path_join(dir, name) : mem_strdup(name);
}

/* Selects the path and its parent directories, so that their modes and times are kept too. */
static void select_one(struct selection *selection, const char *path)
{
    if (text_equal(path, ".") || map_get(&selection->seen, path))
        return;
    map_put(&selection->seen, path, selection);
    strings_add(&selection->paths, path);
    char *parent = path_parent(path);
    select_one(selection, parent);
    free(parent);
}

/* "" is the workspace itself. Its .git is skipped, because dependent jobs get the source anyway. */
static void select_tree(struct selection *selection, const char *path)
{
    struct stat status;
    if (text_equal(path, ".git") || map_get(&selection->walked, path))
        return;
    if (*path)
        select_one(selection, path);
    if (*path && (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return;
    map_put(&selection->walked, path, selection);
    struct strings names = {0};
    /* artifact_filter() reports a directory that cannot be read. */
    file_list(*path ? path : ".", &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++) {
        char *child = join(path, names.items[i]);
        select_tree(selection, child);
        free(child);
    }
    strings_free(&names);
}

/*
 * If a match was reached through links, this selects the real file and those links, so that the
 * same path works after unpacking. Returns false if one of the links leads out of the workspace.
 */
static bool select_match(struct selection *selection, const char *match)
{
    struct strings parts = {0};
    struct strings links = {0};
    strings_split(&parts, match, '/');
    char *resolved = mem_strdup("");
    for (size_t i = 0; resolved && i < parts.count; i++) {
        struct stat status;
        char *next = join(resolved, parts.items[i]);
        bool is_inner_link =
            i + 1 < parts.count && lstat(next, &status) == 0 && S_ISLNK(status.st_mode);
        free(resolved);
        resolved = is_inner_link ? artifacts_resolve(next) : next;
        if (is_inner_link)
            strings_take(&links, next);
    }
    bool inside = resolved != NULL;
    for (size_t i = 0; inside && i < links.count; i++)
        select_one(selection, links.items[i]);
    if (inside)
        select_tree(selection, resolved);
    free(resolved);
    strings_free(&links);
    strings_free(&parts);
    return inside;
}

static void select_glob(struct selection *selection, const char *glob, struct buffer *note)
{
    struct strings matches = {0};
    size_t outside = 0;
    wildcard_expand_trees(glob, &matches, &selection->unsearchable);
    for (size_t i = 0; i < matches.count; i++)
        outside += !select_match(selection, matches.items[i]);
    if (outside || !matches.count) {
        buffer_separate(note, "; ");
        buffer_printf(note,
                      outside ? "%s passes a link that leads out of the workspace"
                              : "nothing matches %s",
                      glob);
    }
    strings_free(&matches);
}

static bool write_bundle(struct strings *paths, const char *spool, struct error *error)
{
    struct path temporary = path_in(spool, SPOOL_ARTIFACTS ".part");
    int fd = open(temporary.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot write %s", temporary.text);
    bool ok = bundle_pack(&(struct bundle_writer){fd, BUNDLE_EXACT}, paths, error);
    close(fd);
    if (ok && file_size(temporary.text) > BUNDLE_SIZE_LIMIT)
        ok = error_set(error, ERROR_INVALID, "they pass the limit of %s when compressed",
                       units_size(BUNDLE_SIZE_LIMIT).text);
    ok = ok && (rename(temporary.text, path_in(spool, SPOOL_ARTIFACTS).text) == 0 ||
                error_errno(error, "cannot write %s", temporary.text));
    unlink(temporary.text);
    return ok;
}

/* Skips directories that a glob also selected, because artifact_filter() has reported those. */
static void add_unsearchable(struct selection *selection, struct omissions *omissions)
{
    for (size_t i = 0; i < selection->unsearchable.count; i++) {
        const char *path = selection->unsearchable.items[i];
        if (!map_get(&selection->seen, path) && access(path, R_OK | X_OK) != 0)
            omissions_add_unreadable(omissions, path);
        map_put(&selection->seen, path, selection);
    }
}

/* Completes the sentence "The job failed because". */
static void print_violation(const struct strings *paths, const struct env *secrets)
{
    struct buffer list = {0};
    artifact_filter_list(paths, secrets, &list);
    printf(paths->count == 1 ? "the artifact %s contains a secret and was not uploaded\n"
                             : "the artifacts %s contain secrets and were not uploaded\n",
           list.data);
    buffer_free(&list);
}

int artifacts_pack(const char *spool, char *const *globs, const struct env *secrets)
{
    struct selection selection = {0};
    struct omissions omissions = {0};
    struct buffer note = {0};
    struct error error;
    for (; *globs; globs++)
        select_glob(&selection, *globs, &note);
    strings_sort(&selection.paths);
    artifact_filter(&selection.paths, secrets, &omissions);
    add_unsearchable(&selection, &omissions);
    if (omissions.unreadable.count) {
        buffer_separate(&note, "; ");
        buffer_add(&note, "left out because unreadable: ");
        artifact_filter_list(&omissions.unreadable, secrets, &note);
    }
    if (omissions.secret.count)
        print_violation(&omissions.secret, secrets);

    int status = !selection.paths.count ? PACK_NOTHING : note.length ? PACK_SOME : EXIT_PASSED;
    if (selection.paths.count && !write_bundle(&selection.paths, spool, &error)) {
        bool is_host_error = error.code == ERROR_SYSTEM || error.code == ERROR_NO_SPACE;
        status = is_host_error ? EXIT_NO_ANSWER : PACK_NOTHING;
        puts(error.message);
    } else if (note.length || (status && !omissions.secret.count)) {
        puts(note.length ? note.data : "the workspace is empty");
    }
    status = omissions.secret.count ? PACK_SECRET : status;
    buffer_free(&note);
    strings_free(&omissions.unreadable);
    strings_free(&omissions.secret);
    strings_free(&selection.unsearchable);
    strings_free(&selection.paths);
    map_free(&selection.seen, NULL);
    map_free(&selection.walked, NULL);
    return status;
}
