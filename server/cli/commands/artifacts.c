/* ci-farm artifacts: lists what a job or a run's jobs have left, or downloads and unpacks it. */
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

#define PAGE 5000

static const char *kind_of(const struct cli *cli)
{
    return cli->flags.raw_reports ? "reports" : "artifacts";
}

/* Ends with '?' or '&'. The attempt is named, so that a further one cannot mix two bundles. */
static char *route_for(const struct cli *cli, const json_t *job, const char *part)
{
    struct buffer route = {0};
    int64_t attempt = cli->flags.attempt ? cli->flags.attempt : json_get_int(job, "attempts");
    buffer_printf(&route, "/api/v1/jobs/%" PRId64 "/%s%s?", json_get_int(job, "id"), kind_of(cli),
                  part);
    if (attempt)
        buffer_printf(&route, "attempt=%" PRId64 "&", attempt);
    return buffer_take(&route);
}

/* {"files", "next"} and, if there is a bundle, its "digest" and "size". */
static json_t *fetch_page(struct cli *cli, const json_t *job, int64_t cursor)
{
    char *route = route_for(cli, job, "");
    char *path = mem_printf("%slimit=%d&cursor=%" PRId64, route, PAGE, cursor);
    /* The first to ask waits while the server reads the whole bundle. */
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
    struct progress_bar meter;
    bool write_failed;
    bool answered;
    bool whole;
    int64_t pause; /* before the next try; -1 for none */
};

static bool take_bytes(const char *bytes, size_t length, void *context)
{
    struct download *download = context;
    hasher_add(&download->hasher, bytes, length);
    download->length += (int64_t)length;
    progress_bar_update(download->length, &download->meter);
    download->write_failed = !file_write_all(download->fd, bytes, length);
    return !download->write_failed ||
           error_errno(&download->cli->error, "cannot write the download");
}

static void on_downloaded(const struct client_reply *reply, void *context)
{
    struct download *download = context;
    progress_bar_finish(&download->meter);
    download->answered = true;
    download->whole = reply->ok;
    download->pause = download->write_failed ? -1 : cli_retry_delay(download->cli, reply);
}

/* After an outage it goes on from where it was. */
static bool download_bundle(struct cli *cli, const json_t *job, const json_t *list, int fd)
{
    char *route = route_for(cli, job, "/bundle");
    char *what = mem_printf("Downloading from job %" PRId64, json_get_int(job, "id"));
    struct download download = {cli, fd, .meter = {what, json_get_int(list, "size")}};
    hasher_start(&download.hasher);
    while (download.pause >= 0) {
        cli_sleep(cli, download.pause);
        char *path = mem_printf("%soffset=%" PRId64, route, download.length);
        download.answered = false;
        client_send(cli->client,
                    &(struct client_request){"GET", path, .sink = take_bytes, .done = on_downloaded,
                                             .context = &download});
        while (!download.answered)
            uv_run(&cli->loop, UV_RUN_ONCE);
        free(path);
    }
    free(what);
    free(route);
    return download.whole &&
           (text_equal(hasher_finish(&download.hasher).hex, json_get_text(list, "digest")) ||
            error_set(&cli->error, ERROR_UNREACHABLE, "the download arrived damaged; try again"));
}

/* "13-build": a suite's name is a user's text. */
static char *name_folder(const json_t *job)
{
    char *name = mem_printf("%" PRId64 "-%.60s", json_get_int(job, "id"),
                            json_get_text_or(job, "suite", ""));
    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr(".-_=", *at))
            *at = '_';
    }
    return name;
}

/* Unlike file_make_dirs(), with the modes that the user's umask asks for. */
static bool make_folders(const char *path)
{
    char *parent = path_parent(path);
    bool ok = file_is_dir(path) || (!text_equal(parent, path) && make_folders(parent) &&
                                       (mkdir(path, ACCESSPERMS) == 0 || file_is_dir(path)));
    free(parent);
    return ok;
}

/* An earlier download may have left a link with the name of a job's folder. */
static bool unpack_in(const char *folder, bool follow, int bundle, struct error *error)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int here = open(".", flags);
    int there = make_folders(folder) ? open(folder, flags | (follow ? 0 : O_NOFOLLOW)) : -1;
    bool ok = (here >= 0 && there >= 0 && fchdir(there) == 0 && lseek(bundle, 0, SEEK_SET) == 0) ||
              error_errno(error, "cannot enter %s", folder);
    ok = ok && (bundle_unpack(bundle, error) || error_prefix(error, "cannot unpack in %s", folder));
    if (here >= 0 && fchdir(here) != 0)
        ok = error_errno(error, "cannot return to the current folder");
    file_close(&here);
    file_close(&there);
    return ok;
}

/* The bundle waits in DIR, without a name, since TMPDIR is often memory. */
static bool save(struct cli *cli, const json_t *job, json_t *list, bool has_own_folder)
{
    const char *out = cli->flags.out;
    struct path draft = path_in(out, ".ci-farm-XXXXXX");
    int fd = make_folders(out) ? mkostemp(draft.text, O_CLOEXEC) : -1;
    if (fd < 0) {
        error_errno(&cli->error, "cannot write in %s", out);
        cli->error.code = ERROR_INVALID;
        return error_remedy(&cli->error, "give --out a folder that you can write to");
    }
    unlink(draft.text);
    char *name = name_folder(job);
    char *folder = has_own_folder ? path_join(out, name) : mem_strdup(out);
    bool ok =
        download_bundle(cli, job, list, fd) && unpack_in(folder, !has_own_folder, fd, &cli->error);
    if (ok) {
        json_set_text(list, "folder", folder);
        fprintf(cli_message_stream(cli), "The %s of job %" PRId64 " are in %s\n", kind_of(cli),
                json_get_int(job, "id"), folder);
    }
    close(fd);
    free(folder);
    free(name);
    return ok;
}

/* ---- The command ---- */

static json_t *fetch_run_or_job(struct cli *cli, int64_t id)
{
    json_t *found = cli_get(cli, "/api/v1/runs/%" PRId64, id);
    if (!found && cli->error.code == ERROR_NOT_FOUND)
        found = cli_get(cli, "/api/v1/jobs/%" PRId64, id);
    if (!found && cli->error.code == ERROR_NOT_FOUND)
        error_set(&cli->error, ERROR_NOT_FOUND, "there is no job or run %" PRId64 "; check the id",
                  id);
    return found;
}

/* Takes page, the first, over. Only one page is in memory at a time. */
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
    bool ok = !cli->flags.out || save(cli, job, bundle, of_run);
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
    json_t *found = fetch_run_or_job(cli, id);
    const json_t *jobs = json_object_get(found, "jobs");
    const json_t *last = jobs ? json_array_get(jobs, json_array_size(jobs) - 1) : found;
    struct file_listing listing = {kind_of(cli), cli->arguments.json, json_get_int(last, "id")};
    bool has_bundles = false;
    bool ok = found && (jobs || add_job(cli, found, false, &listing, &has_bundles));
    for (size_t i = 0; ok && i < json_array_size(jobs); i++)
        ok = add_job(cli, json_array_get(jobs, i), true, &listing, &has_bundles);
    if (ok && !has_bundles && !cli->arguments.json)
        printf("%s %" PRId64 " has no %s%s.\n", jobs ? "Run" : "Job", id, kind_of(cli),
               text_equal(json_get_text(found, "state"), "done") ? "" : " yet");
    cli->printed_json = file_listing_finish(&listing, ok ? NULL : cli->error.message);
    json_decref(found);
    return ok ? EXIT_PASSED : COMMAND_FAILED;
}

static const struct field FLAGS[] = {
    {"out", FIELD_PATH, FLAG(out), .argument = "DIR", .help = "download and unpack them there"},
    {"reports", FIELD_FLAG, FLAG(raw_reports), .help = "the raw report files instead"},
    {"attempt", FIELD_INT, FLAG(attempt), 1, INT32_MAX, .argument = "N",
     .help = "which attempt; default the last"},
    {0},
};

const struct command ARTIFACTS_COMMAND = {
    "artifacts",
    "list or download the files that jobs have left",
    {PROGRAM " artifacts", "JOB|RUN [OPTIONS]",
     "Lists artifacts, or with --out unpacks them: a job's in DIR, and those of a\n"
     "run's jobs each in a folder DIR/JOB-SUITE.",
     FLAGS, .takes_json = true},
    1,
    run_artifacts,
};
