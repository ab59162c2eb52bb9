#include "agent/job/job_dirs.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/exec/launcher_client.h"
#include "agent/job/spool.h"
#include "agent/job/spool_owners.h"
#include "agent/os/ownership.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/path.h"
#include "common/util/text.h"

/* The spares go once no attempt has left one for this long. */
#define SPARE_LIFE 250

struct chore {
    struct folders *folders;
    char *name;
    char *spool;
    char *workspace;
    bool is_spare;
};

static bool empty_spool(const char *spool)
{
    /* What a later start cannot mistake for a word about the next attempt. */
    static const char *const kept[] = {SPOOL_WAKE, SPOOL_CONTROL, SPOOL_PLAN, SPOOL_OWNERS, NULL};
    struct strings names = {0};
    struct error error;
    bool ok = file_list(spool, &names, &error);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = text_index(kept, names.items[i]) >= 0 ||
             unlink(path_in(spool, names.items[i]).text) == 0;
    strings_free(&names);
    return ok;
}

static void do_chore(void *context)
{
    struct chore *chore = context;
    struct error error;
    chore->is_spare = chore->is_spare && empty_spool(chore->spool);
    if (!chore->is_spare && !ownership_remove_tree(chore->spool, &error))
        log_warning("%s", error.message);
    if (!chore->is_spare && !ownership_remove_tree(chore->workspace, &error))
        log_warning("%s", error.message);
}

static void drop_spares(void *context)
{
    struct folders *folders = context;
    for (char *name; (name = vec_pop(&folders->spares)); free(name))
        folders_drop(folders, name, false);
    vec_free(&folders->spares);
}

static void keep_spare(struct folders *folders, const char *name)
{
    vec_push(&folders->spares, mem_strdup(name));
    if (!folders->timer)
        folders->timer = timer_open(folders->loop, drop_spares, folders);
    timer_start(folders->timer, SPARE_LIFE);
}

static void on_chore_done(void *context)
{
    struct chore *chore = context;
    if (chore->is_spare && chore->folders->closed)
        folders_drop(chore->folders, chore->name, false);
    else if (chore->is_spare)
        keep_spare(chore->folders, chore->name);
    free(chore->name);
    free(chore->spool);
    free(chore->workspace);
    free(chore);
}

void folders_drop(struct folders *folders, const char *name, bool is_untouched)
{
    struct chore *chore = mem_alloc(sizeof(*chore));
    *chore = (struct chore){folders, mem_strdup(name), path_join(folders->run->spool_dir, name),
                            path_join(folders->run->work_dir, name), is_untouched};
    /* Without this file a spool is litter, so a crash during the rest does no harm. */
    unlink(path_in(chore->spool, SPOOL_ASSIGNMENT).text);
    loop_run_task(folders->loop, do_chore, on_chore_done, chore);
}

static bool rename_within(const char *folder, const char *from, const char *to)
{
    return rename(path_in(folder, from).text, path_in(folder, to).text) == 0;
}

static bool take_spare(struct folders *folders, const char *name)
{
    const struct run_settings *run = folders->run;
    char *spare = folders->spares.count ? folders->spares.items[0] : NULL;
    /* The launcher lets go of it a moment after the outcome is written. */
    if (!spare || supervisor_is_alive(path_in(run->spool_dir, spare).text))
        return false;
    vec_remove(&folders->spares, spare);
    bool is_taken = rename_within(run->work_dir, spare, name) &&
                    rename_within(run->spool_dir, spare, name);
    if (!is_taken)
        folders_drop(folders, spare, false);
    free(spare);
    return is_taken;
}

bool folders_make(struct folders *folders, const char *name, struct error *error)
{
    return take_spare(folders, name) ||
           file_make_dirs(path_in(folders->run->spool_dir, name).text, error);
}

void folders_drop_others(struct folders *folders, const struct strings *kept)
{
    struct strings names = {0};
    struct error error;
    if (!file_list(folders->run->spool_dir, &names, &error) ||
        !file_list(folders->run->work_dir, &names, &error))
        log_warning("%s", error.message);
    for (size_t i = 0; i < names.count; i++) { /* sorted, so that a pair's two are neighbours */
        if (!strings_contain(kept, names.items[i]) &&
            !(i && text_equal(names.items[i], names.items[i - 1])))
            folders_drop(folders, names.items[i], false);
    }
    strings_free(&names);
}

void folders_close(struct folders *folders)
{
    folders->closed = true;
    timer_close(&folders->timer);
    drop_spares(folders);
}
