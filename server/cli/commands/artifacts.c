/* ci-farm artifacts lists the artifacts of a job or a run, or downloads and unpacks them. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/bundle.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"
#include "server/cli/commands/commands.h"
#include "server/cli/views/file_listing.h"
#include "server/cli/views/progress_bar.h"

#define FILES_PER_PAGE 5000

static const char *bundle_kind(const struct cli *cli)
{
    return cli->flags.raw_reports ? "reports" : "artifacts";
}

/*
 * Returns a path that ends with '?' or '&'. It always names the attempt, so that a newer attempt
 * cannot replace the bundle between two requests.
 */
static char *bundle_route(const struct cli *cli, const json_t *job, const char *part)
{
    struct buffer route = {0};
    int64_t attempt = cli->flags.attempt ? cli->flags.attempt : json_get_int(job, "attempts");
    buffer_printf(&route, "/api/v1/jobs/%" PRId64 "/%s%s?", json_get_int(job, "id"),
                  bundle_kind(cli), part);
    if (attempt)
        buffer_printf(&route, "attempt=%" PRId64 "&", attempt);
    return buffer_take(&route);
}

/* Returns {"files", "next"}, with "digest" and "size" if the job has a bundle. */
static json_t *fetch_page(struct cli *cli, const json_t *job, int64_t cursor)
{
    char *route = bundle_route(cli, job, "");
    char *path = mem_printf("%slimit=%d&cursor=%" PRId64, route, FILES_PER_PAGE, cursor);
    /* The first request for a bundle is slow, because the server reads all of it. */
    json_t *page = cli_call(cli, (struct client_request){"GET", path, .wait = 5 * MINUTE});
    free(path);
    free(route);
    return page;
}

/* ---- Downloading ---- */

struct download {
    struct cli *cli;
    int fd;
    int64_t length;
    struct hasher hasher;
    struct progress_bar bar;
};

static bool on_bytes(const char *bytes, size_t length, void *context)
{
    struct download *download = context;
    hasher_add(&download->hasher, bytes, length);
    download->length += (int64_t)length;
    progress_bar_update(download->length, &download->bar);
    return file_write_all(download->fd, bytes, length) ||
           error_errno(&download->cli->error, "cannot write the download");
}

static void erase_progress_bar(const struct client_reply *reply, void *download)
{
    (void)reply;
    progress_bar_finish(&((struct download *)download)->bar);
}

/* Downloads a bundle into fd and checks its digest. */
static bool download_bundle(struct cli *cli, const json_t *job, const json_t *list, int fd)
{
    char *route = bundle_route(cli, job, "/bundle");
    char *what = mem_printf("Downloading from job %" PRId64, json_get_int(job, "id"));
    struct download download = {cli, fd, .bar = {what, json_get_int(list, "size")}};
    hasher_start(&download.hasher);
    struct client_request request = {"GET", route, .sink = on_bytes, .done = erase_progress_bar,
                                     .context = &download};
    bool ok = cli_download(cli, request, RETRY_FROM_OFFSET);
    free(what);
    free(route);
    return ok &&
           (text_equal(hasher_finish(&download.hasher).hex, json_get_text(list, "digest")) ||
            error_set(&cli->error, ERROR_UNREACHABLE, "the download arrived damaged; try again"));
}

/* Returns a directory name such as "13-build". Unsafe characters in the suite's name become '_'. */
static char *job_dir_name(const json_t *job)
{
    char *name = mem_printf("%" PRId64 "-%.60s", json_get_int(job, "id"),
                            json_get_text_or(job, "suite", ""));
    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr(".-_=", *at))
            *at = '_';
    }
    return name;
}

/* Unlike file_make_dirs(), this creates directories with the modes that the user's umask allows. */
static bool make_dirs(const char *path)
{
    char *parent = path_parent(path);
    bool ok = file_is_dir(path) || (!text_equal(parent, path) && make_dirs(parent) &&
                                    (mkdir(path, ACCESSPERMS) == 0 || file_is_dir(path)));
    free(parent);
    return ok;
}

/*
 * `follow` is false for a job's own directory, because an earlier download may have left a symbolic
 * link with that name.
 */
static bool unpack_in(const char *dir, bool follow, int bundle, struct error *error)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int previous_dir = open(".", flags);
    int target_dir = make_dirs(dir) ? open(dir, flags | (follow ? 0 : O_NOFOLLOW)) : -1;
    bool ok = (previous_dir >= 0 && target_dir >= 0 && fchdir(target_dir) == 0 &&
               lseek(bundle, 0, SEEK_SET) == 0) ||
              error_errno(error, "cannot enter %s", dir);
    ok = ok && (bundle_unpack(bundle, error) || error_prefix(error, "cannot unpack in %s", dir));
    if (previous_dir >= 0 && fchdir(previous_dir) != 0)
        ok = error_errno(error, "cannot return to the current directory");
    file_close(&previous_dir);
    file_close(&target_dir);
    return ok;
}

/* The bundle is downloaded to an unlinked file in --out, because TMPDIR is often in memory. */
static bool download_and_unpack(struct cli *cli, const json_t *job, json_t *list, bool has_own_dir)
{
    const char *out = cli->flags.out;
    struct path temporary = path_in(out, ".ci-farm-XXXXXX");
    int fd = make_dirs(out) ? mkostemp(temporary.text, O_CLOEXEC) : -1;
    if (fd < 0) {
        error_errno(&cli->error, "cannot write in %s", out);
        cli->error.code = ERROR_INVALID;
        return error_remedy(&cli->error, "give --out a directory that you can write to");
    }
    unlink(temporary.text);
    char *name = job_dir_name(job);
    char *dir = has_own_dir ? path_join(out, name) : mem_strdup(out);
    bool ok = download_bundle(cli, job, list, fd) && unpack_in(dir, !has_own_dir, fd, &cli->error);
    if (ok) {
        json_set_text(list, "folder", dir);
        fprintf(cli_message_stream(cli), "The %s of job %" PRId64 " are in %s\n", bundle_kind(cli),
                json_get_int(job, "id"), dir);
    }
    close(fd);
    free(dir);
    free(name);
    return ok;
}

/* ---- The command ---- */

/* Takes ownership of page, which is the first page. Only one page is in memory at a time. */
static bool list_files(struct cli *cli, const json_t *job, json_t *page,
                       struct file_listing *listing)
{
    while (page) {
        int64_t cursor = json_get_int(page, "next");
        file_listing_add_files(listing, json_object_get(page, "files"));
        json_decref(page);
        if (!cursor || ferror(stdout))
            return true;
        page = fetch_page(cli, job, cursor);
    }
    return false;
}

static bool add_job(struct cli *cli, const json_t *job, bool of_run, struct file_listing *listing,
                    bool *has_bundles)
{
    if (of_run && json_get_int(job, "attempts") < cli->flags.attempt)
        return true;
    json_t *page = fetch_page(cli, job, 0);
    if (!json_get_text(page, "digest")) {
        json_decref(page);
        return page != NULL;
    }
    json_t *bundle =
        json_pack("{s:O,s:O,s:O,s:O*}", "job", json_object_get(job, "id"), "suite",
                  json_object_get(job, "suite"), "digest", json_object_get(page, "digest"), "size",
                  json_object_get(page, "size"));
    bool ok = !cli->flags.out || download_and_unpack(cli, job, bundle, of_run);
    if (ok && (cli->arguments.json || !cli->flags.out)) {
        file_listing_add_bundle(listing, bundle);
        ok = list_files(cli, job, json_incref(page), listing);
    }
    *has_bundles = true;
    json_decref(bundle);
    json_decref(page);
    return ok;
}

static int run_artifacts(struct cli *cli)
{
    int64_t id;
    if (!cli_parse_id(cli, "job or run", &id) || !cli_connect(cli))
        return COMMAND_FAILED;
    json_t *found = cli_get_run_or_job(cli, id);
    const json_t *jobs = json_object_get(found, "jobs");
    const json_t *last = jobs ? json_array_get(jobs, json_array_size(jobs) - 1) : found;
    struct file_listing listing = {bundle_kind(cli), cli->arguments.json, json_get_int(last, "id")};
    bool has_bundles = false;
    bool ok = found && (jobs || add_job(cli, found, false, &listing, &has_bundles));
    for (size_t i = 0; ok && i < json_array_size(jobs); i++)
        ok = add_job(cli, json_array_get(jobs, i), true, &listing, &has_bundles);
    if (ok && !has_bundles && !cli->arguments.json)
        printf("%s %" PRId64 " has no %s%s.\n", jobs ? "Run" : "Job", id, bundle_kind(cli),
               text_equal(json_get_text(found, "state"), "done") ? "" : " yet");
    cli->printed_json = file_listing_finish(&listing, ok ? NULL : cli->error.message);
    json_decref(found);
    return ok ? EXIT_PASSED : COMMAND_FAILED;
}

static const struct field FLAGS[] = {
    {"out", FIELD_PATH, FLAG(out), .argument = "DIR",
     .help = "download and unpack the files into DIR"},
    {"reports", FIELD_FLAG, FLAG(raw_reports),
     .help = "use the raw report files instead of artifacts"},
    {"attempt", FIELD_INT, FLAG(attempt), 1, INT32_MAX, .argument = "N",
     .help = "the attempt to use; default: the last"},
    {0},
};

const struct command ARTIFACTS_COMMAND = {
    "artifacts",
    "list or download the artifacts of a job or a run",
    {PROGRAM " artifacts", "JOB|RUN [OPTIONS]",
     "Lists artifacts, or downloads them with --out. A job's artifacts are unpacked\n"
     "into DIR. For a run, each job's artifacts are unpacked into DIR/JOB-SUITE.",
     FLAGS, .takes_json = true},
    1,
    run_artifacts,
};
