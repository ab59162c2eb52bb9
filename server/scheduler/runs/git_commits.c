#include "server/scheduler/runs/git_commits.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/git/commit_id.h"
#include "common/util/text.h"
#include "server/scheduler/state/effects.h"

const struct git_source *git_commits_source(const struct run_spec *spec,
                                            const struct suite_spec *suite)
{
    return suite->git.url ? &suite->git : spec->git.url ? &spec->git : NULL;
}

/* A revision contains no space, so the key is unambiguous. The caller frees it. */
static char *key_of(const struct git_source *source)
{
    return mem_printf("%s %s", source->revision, source->url);
}

const char *git_commits_find(const struct git_commits *recorded, const struct git_source *source)
{
    if (!source || !recorded->sources.count)
        return NULL;
    char *key = key_of(source);
    int index = text_index((const char *const *)recorded->sources.items, key);
    free(key);
    return index < 0 ? NULL : recorded->commits.items[index];
}

const char *git_commits_revision(const struct job *job)
{
    const struct git_source *source = git_commits_source(&job->run->spec, job->suite);
    const char *commit = git_commits_find(&job->run->git_commits, source);
    return commit ? commit : source ? source->revision : NULL;
}

/* The repository that the run's own commit refers to: the job file's, or that of all its suites. */
static const struct git_source *main_source(const struct run_spec *spec)
{
    if (spec->git.url)
        return &spec->git;
    const struct git_source *first = &spec->suites[0].git;
    for (size_t i = 0; i < spec->suite_count; i++) {
        const struct git_source *git = &spec->suites[i].git;
        if (!git->url || !text_equal(git->url, first->url) ||
            !text_equal(git->revision, first->revision))
            return NULL;
    }
    return first;
}

/* Sets the run's commit. If it was submitted with a different one, marks it dirty instead. */
static void update_run_commit(struct run *run)
{
    struct run_spec *spec = &run->spec;
    const struct git_source *source = main_source(spec);
    const char *commit = git_commits_find(&run->git_commits, source);
    if (!commit)
        return;
    if (!spec->commit || text_equal(spec->commit, source->revision) ||
        strncasecmp(spec->commit, commit, strlen(spec->commit)) == 0)
        mem_replace(&spec->commit, commit);
    else
        spec->dirty = true;
}

void git_commits_restore(struct run *run, const struct git_commits *recorded)
{
    strings_extend(&run->git_commits.sources, &recorded->sources);
    strings_extend(&run->git_commits.commits, &recorded->commits);
    update_run_commit(run);
}

char *git_commits_record(struct scheduler *scheduler, const struct job *job, const char *commit)
{
    struct run *run = job->run;
    const struct git_source *source = git_commits_source(&run->spec, job->suite);
    if (!source || !commit_id_is_valid(commit))
        return NULL;
    const char *recorded = git_commits_find(&run->git_commits, source);
    if (recorded && !text_equal(recorded, commit))
        return mem_printf("The revision '%.100s' moved: this attempt checked out %.10s, "
                          "but the run tests %.10s.",
                          source->revision, commit, recorded);
    if (!recorded) {
        strings_take(&run->git_commits.sources, key_of(source));
        strings_add(&run->git_commits.commits, commit);
        update_run_commit(run);
        effects_save_run(scheduler, run);
    }
    return NULL;
}

void git_commits_free(struct git_commits *commits)
{
    strings_free(&commits->sources);
    strings_free(&commits->commits);
}
