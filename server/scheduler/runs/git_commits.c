#include "server/scheduler/runs/git_commits.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/git/commit_id.h"
#include "common/util/text.h"
#include "server/scheduler/attempts.h"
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

const char *git_commits_find(const json_t *recorded, const struct git_source *source)
{
    if (!source)
        return NULL;
    char *key = key_of(source);
    const char *commit = json_get_text(recorded, key);
    free(key);
    return commit;
}

const char *git_commits_revision(const struct job *job)
{
    const struct git_source *source = git_commits_source(&job->run->spec, job->suite);
    const char *commit = git_commits_find(job->run->git_commits, source);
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

/* A run that was submitted with another commit than the one it tests is dirty. */
static void update_run_commit(struct run *run)
{
    struct run_spec *spec = &run->spec;
    const struct git_source *source = main_source(spec);
    const char *commit = git_commits_find(run->git_commits, source);
    if (!commit)
        return;
    if (!spec->commit || text_equal(spec->commit, source->revision) ||
        strncasecmp(spec->commit, commit, strlen(spec->commit)) == 0)
        mem_replace(&spec->commit, commit);
    else
        spec->dirty = true;
}

void git_commits_restore(struct run *run, const json_t *recorded)
{
    run->git_commits = json_deep_copy(recorded);
    update_run_commit(run);
}

static void record(struct scheduler *scheduler, struct run *run, const struct git_source *source,
                   const char *commit)
{
    char *key = key_of(source);
    if (!run->git_commits)
        run->git_commits = json_object();
    json_set_text(run->git_commits, key, commit);
    free(key);
    update_run_commit(run);
    changed_run(scheduler, run);
}

void git_commits_report(struct scheduler *scheduler, struct attempt *attempt, const char *commit,
                        struct instant now)
{
    const struct job *job = attempt->job;
    const struct git_source *source = job ? git_commits_source(&job->run->spec, job->suite) : NULL;
    if (!source || !commit_id_is_valid(commit))
        return;
    const char *recorded = git_commits_find(job->run->git_commits, source);
    if (!recorded) {
        record(scheduler, job->run, source, commit);
    } else if (!text_equal(recorded, commit)) {
        char *reason = mem_printf("The revision '%.100s' moved: this attempt checked out %.10s, "
                                  "but the run tests %.10s.",
                                  source->revision, commit, recorded);
        attempts_recall(scheduler, attempt, reason, now);
        free(reason);
    }
}
