/* Each step is one git: create if need be, fetch, find the head, find the file, read it. */
#include "server/triggers/git_mirror.h"

#include <stdlib.h>
#include <string.h>

#include "common/jobfile/job_file_names.h"
#include "common/os/file.h"
#include "common/util/text.h"
#include "common/util/units.h"

#define FETCH_DEADLINE (30 * MINUTE)
#define LOCAL_DEADLINE MINUTE
#define FILE_LIMIT MIB
#define SHA256_LENGTH 64
#define PULL_REF "refs/farm/pull"

struct mirror_read {
    struct automation *automation;
    const struct registered_project *project;
    char *ref, *commit;
    bool is_head;
    bool found_alternate; /* the job file has its other default name */
    struct git_child *call;
    mirror_done *done;
    void *context;
};

#define RUN_GIT(read, deadline, next, ...)                                                         \
    ((read)->call = automation_git((read)->automation, (read)->project,                                \
                                 (const char *const[]){__VA_ARGS__, NULL}, deadline, next, read))

static void free_read(struct mirror_read *read)
{
    free(read->ref);
    free(read->commit);
    free(read);
}

static const char *job_file_path(const struct mirror_read *read)
{
    return read->found_alternate ? ALTERNATE_JOB_FILE : read->project->settings.job_file;
}

/* The second path to look for, or NULL. */
static const char *alternate_path(const struct mirror_read *read)
{
    return text_equal(read->project->settings.job_file, DEFAULT_JOB_FILE) ? ALTERNATE_JOB_FILE
                                                                          : NULL;
}

static void finish(struct mirror_read *read, enum mirror_finding finding, const struct buffer *file,
                   const char *cause)
{
    struct mirror_result result = {finding, read->commit, read->is_head,
                                   file,    cause,        job_file_path(read)};
    read->done(&result, read->context);
    free_read(read);
}

/* A git that was killed leaves locks, and a machine that lost power leaves empty objects. */
static void fail(struct mirror_read *read, enum mirror_finding finding, const char *cause)
{
    static const char *const damage[] = {
        ".lock'",   "corrupt",    "not a git repository",  "bad object",
        "is empty", "bad config", "mismatched algorithms", "did not send all necessary objects",
    };
    for (size_t i = 0; i < ARRAY_SIZE(damage); i++) {
        if (strstr(cause, damage[i]))
            automation_discard_mirror(read->automation, read->project);
    }
    finish(read, finding, NULL, cause);
}

static void on_file(const struct buffer *output, const char *cause, void *context)
{
    if (output)
        finish(context, MIRROR_FOUND, output, NULL);
    else
        fail(context, MIRROR_FAILED, cause);
}

/* Each entry is a line "MODE TYPE OBJECT SIZE\tPATH". */
static void on_entry(const struct buffer *output, const char *cause, void *context)
{
    struct mirror_read *read = context;
    if (!output) {
        fail(read, MIRROR_NO_COMMIT, cause);
        return;
    }
    read->found_alternate =
        alternate_path(read) && strstr(buffer_text(output), "\t" ALTERNATE_JOB_FILE "\n");
    const char *path = job_file_path(read);
    struct strings words = {0};
    struct error error;
    int64_t size = 0;
    cron_split_words(&words, buffer_text(output));
    if (words.count < 4) {
        error_set(&error, ERROR_NOT_FOUND, "the commit has no %s", path);
        finish(read, MIRROR_NO_FILE, NULL, error.message);
    } else if (read->found_alternate && strstr(buffer_text(output), "\t" DEFAULT_JOB_FILE "\n")) {
        finish(read, MIRROR_BAD_FILE, NULL,
               "the commit has both " DEFAULT_JOB_FILE " and " ALTERNATE_JOB_FILE "; remove one");
    } else if (!text_starts_with(words.items[0], "100") || !text_to_int(words.items[3], &size) ||
               size > FILE_LIMIT) {
        error_set(&error, ERROR_INVALID,
                  "%s is a link, a folder or larger than %s; commit a plain file there", path,
                  units_size(FILE_LIMIT).text);
        finish(read, MIRROR_BAD_FILE, NULL, error.message);
    } else {
        RUN_GIT(read, LOCAL_DEADLINE, on_file, "cat-file", "blob", words.items[2]);
    }
    strings_free(&words);
}

static void on_head(const struct buffer *output, const char *cause, void *context)
{
    (void)cause;
    struct mirror_read *read = context;
    char *head = output ? text_trimmed(buffer_text(output), output->length) : NULL;
    if (!read->commit && commit_id_is_valid(head))
        read->commit = mem_strdup(head);
    read->is_head = head && text_equal(head, read->commit);
    free(head);
    if (!read->commit) {
        finish(read, MIRROR_NO_COMMIT, NULL, "the repository has no such branch");
        return;
    }
    char *commit = mem_printf("%s^{commit}", read->commit);
    RUN_GIT(read, LOCAL_DEADLINE, on_entry, "ls-tree", "--full-tree", "--long", commit, "--",
            read->project->settings.job_file, alternate_path(read));
    free(commit);
}

static bool is_pull(const struct mirror_read *read)
{
    return !text_starts_with(read->ref, BRANCH_PREFIX);
}

static void on_fetched(const struct buffer *output, const char *cause, void *context)
{
    struct mirror_read *read = context;
    if (output)
        RUN_GIT(read, LOCAL_DEADLINE, on_head, "show-ref", "--verify", "--hash", "--",
                is_pull(read) ? PULL_REF : read->ref);
    else
        fail(read, strstr(cause, "couldn't find remote ref") ? MIRROR_NO_COMMIT : MIRROR_FAILED,
             cause);
}

static void fetch(struct mirror_read *read)
{
    char *pull = is_pull(read) ? mem_printf("+%s:" PULL_REF, read->ref) : NULL;
    RUN_GIT(read, FETCH_DEADLINE, on_fetched, "fetch", "--quiet", "--prune", "--no-tags",
            "--no-recurse-submodules", "--", read->project->settings.git_url,
            "+refs/heads/*:refs/heads/*", pull);
    free(pull);
}

static void on_created(const struct buffer *output, const char *cause, void *context)
{
    if (output)
        fetch(context);
    else
        fail(context, MIRROR_FAILED, cause);
}

struct mirror_read *mirror_read(struct automation *automation, const struct registered_project *project,
                                const char *ref, const char *commit, mirror_done *done,
                                void *context)
{
    struct mirror_read *read = mem_alloc(sizeof(*read));
    *read = (struct mirror_read){automation,           project,      mem_strdup(ref),
                                 mem_strdup(commit), .done = done, .context = context};
    bool is_sha256 = commit && strlen(commit) == SHA256_LENGTH;
    if (file_exists(path_in(automation_mirror(automation, project).text, "HEAD").text))
        fetch(read);
    else
        RUN_GIT(read, LOCAL_DEADLINE, on_created, "init", "--quiet", "--bare",
                "--template=", is_sha256 ? "--object-format=sha256" : NULL);
    return read;
}

void mirror_cancel(struct mirror_read *read)
{
    if (!read)
        return;
    git_child_cancel(read->call);
    free_read(read);
}
