#include "agent/workspace/workspace.h"

#include <unistd.h>

#include "common/os/file.h"
#include "common/os/path.h"

static const struct {
    const char *name;
    size_t entries;
} FOLDERS[] = {{WORKSPACE_SOURCE, 0}, {WORKSPACE_HOME, 0}, {WORKSPACE_TMP, 0}, {".", 3}};

struct workspace_state workspace_look(const char *workspace)
{
    struct workspace_state state = {0};
    for (size_t i = 0; i < ARRAY_SIZE(FOLDERS); i++)
        lstat(path_in(workspace, FOLDERS[i].name).text, &state.folders[i]);
    return state;
}

/* The time of the last change covers what is not compared here, such as access lists. */
static bool is_same_folder(const struct stat *before, const struct stat *now)
{
    struct timespec then = file_changed(before), since = file_changed(now);
    return S_ISDIR(now->st_mode) && now->st_mode == before->st_mode &&
           now->st_ino == before->st_ino && now->st_gid == before->st_gid &&
           since.tv_sec == then.tv_sec && since.tv_nsec == then.tv_nsec;
}

/* That time moves in ticks, and a quick job may fit within one. */
static bool has_entries(const char *folder, size_t count)
{
    struct strings names = {0};
    bool has_them = file_list(folder, &names, &(struct error){0}) && names.count == count;
    strings_free(&names);
    return has_them;
}

bool workspace_is_untouched(const char *workspace, const struct workspace_state *before)
{
    struct workspace_state now = workspace_look(workspace);
    for (size_t i = 0; i < ARRAY_SIZE(FOLDERS); i++) {
        if (!is_same_folder(&before->folders[i], &now.folders[i]) ||
            !has_entries(path_in(workspace, FOLDERS[i].name).text, FOLDERS[i].entries))
            return false;
    }
    return true;
}

void workspace_reopen(const char *folder, const struct job_user *user)
{
    struct error error; /* the step will fail, and say why */
    struct stat status;
    if (!job_user_impersonate(user, &error))
        return;
    if (!file_is_dir(folder)) {
        unlink(folder);
        file_make_dirs(folder, &error);
    } else if (lstat(folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU &&
               S_ISDIR(status.st_mode)) {
        chmod(folder, status.st_mode | S_IRWXU);
    }
    job_user_restore(user);
}
