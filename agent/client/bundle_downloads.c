#include "agent/client/bundle_downloads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/client/retry_policy.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"

struct wish {
    char *path;
    bundle_download_done *done;
    void *context;
};

struct download {
    struct bundle_downloads *sources;
    char *digest;
    char *draft;
    int fd;
    int64_t length; /* so far; a call that breaks is taken up from here */
    struct hasher hasher;
    struct client_call *call;
    struct timer *timer;
    struct retry retry;
    bool ending;        /* it sees itself out, whoever withdraws */
    struct error error; /* which trying again will not mend */
    struct vec wishes;
};

static void free_wish(struct wish *wish)
{
    free(wish->path);
    free(wish);
}

static void free_download(struct download *download)
{
    map_remove(&download->sources->downloads, download->digest);
    client_cancel(download->call);
    timer_close(&download->timer);
    file_close(&download->fd);
    unlink(download->draft);
    vec_free(&download->wishes);
    free(download->draft);
    free(download->digest);
    free(download);
}

/* The wishes get their links before the cache has the bundle, since it may drop it at once. */
static void conclude(void *context)
{
    struct download *download = context;
    struct bundle_downloads *sources = download->sources;
    bool whole = download->error.code == ERROR_NONE;
    download->ending = true;
    for (struct wish *wish; (wish = vec_pop(&download->wishes));) {
        struct error error = download->error;
        bool linked = whole && (link(download->draft, wish->path) == 0 ||
                                error_errno(&error, "cannot link %s", wish->path));
        wish->done(linked ? NULL : &error, wish->context);
        free_wish(wish);
    }
    if (whole)
        rename(download->draft, path_in(sources->cache.lru_dir.dir, download->digest).text);
    cache_evictor_request(&sources->cache);
    free_download(download);
}

/* The cache takes a name's word for a file's contents, also after a power cut. */
static void sync_draft(void *context)
{
    struct download *download = context;
    if (!text_equal(hasher_finish(&download->hasher).hex, download->digest))
        error_set(&download->error, ERROR_SYSTEM, "the job's files arrived damaged");
    else if (fsync(download->fd) != 0)
        error_errno(&download->error, "cannot write %s", download->draft);
}

static bool take_bytes(const char *bytes, size_t length, void *context)
{
    struct download *download = context;
    hasher_add(&download->hasher, bytes, length);
    download->length += (int64_t)length;
    download->retry = (struct retry){0};
    return file_write_all(download->fd, bytes, length) ||
           error_errno(&download->error, "cannot write %s", download->draft);
}

static void on_downloaded(const struct client_reply *reply, void *context)
{
    struct download *download = context;
    bool is_hopeless = reply->status &&
                       retry_is_hopeless(&download->retry, sync_client_refusal_timeout(download->sources->link));
    download->call = NULL;
    if (download->error.code != ERROR_NONE) {
        conclude(download);
    } else if (reply->ok) {
        download->ending = true;
        loop_run_task(download->sources->loop, sync_draft, conclude, download);
    } else if (reply->error.code == ERROR_UNREACHABLE && !is_hopeless) {
        if (!download->retry.failures && reply->status)
            log_warning("cannot fetch a job's files: %s (trying again)", reply->error.message);
        timer_start(download->timer, retry_after(&download->retry, reply));
    } else {
        download->error = reply->error;
        error_prefix(&download->error, "cannot fetch the job's files");
        conclude(download);
    }
}

static void try_download(void *context)
{
    struct download *download = context;
    if (download->fd < 0)
        download->fd = open(download->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (download->fd < 0) {
        error_errno(&download->error, "cannot write %s", download->draft);
        conclude(download);
        return;
    }
    char *route =
        mem_printf("/api/v1/agent/sources/%s?offset=%" PRId64, download->digest, download->length);
    download->call =
        client_send(download->sources->client,
                    &(struct client_request){"GET", route, .sink = take_bytes,
                                             .done = on_downloaded, .context = download});
    free(route);
}

static struct download *start_download(struct bundle_downloads *sources, const char *digest)
{
    struct download *download = mem_alloc(sizeof(*download));
    download->sources = sources;
    download->digest = mem_strdup(digest);
    download->draft = path_join(sources->draft_folder, digest);
    download->fd = -1;
    download->timer = timer_open(sources->loop, try_download, download);
    hasher_start(&download->hasher);
    map_put(&sources->downloads, digest, download);
    timer_start(download->timer, 0);
    return download;
}

bool bundle_downloads_get(struct bundle_downloads *sources, const char *digest, const char *path, bundle_download_done *done,
                 void *context)
{
    if (link(path_in(sources->cache.lru_dir.dir, digest).text, path) == 0) {
        utimensat(AT_FDCWD, path, NULL, 0); /* the cache drops what was used longest ago */
        return true;
    }
    struct download *download = map_get(&sources->downloads, digest);
    struct wish *wish = mem_alloc(sizeof(*wish));
    *wish = (struct wish){mem_strdup(path), done, context};
    vec_push(&(download ? download : start_download(sources, digest))->wishes, wish);
    return false;
}

void bundle_downloads_cancel(struct bundle_downloads *sources, const void *context)
{
    struct map_cursor cursor = {0};
    for (struct download *download; (download = map_next(&sources->downloads, &cursor));) {
        for (size_t i = download->wishes.count; i-- > 0;) {
            struct wish *wish = download->wishes.items[i];
            if (wish->context == context) {
                vec_remove(&download->wishes, wish);
                free_wish(wish);
            }
        }
        if (!download->wishes.count && !download->ending)
            free_download(download);
    }
}

void bundle_downloads_free(struct bundle_downloads *sources)
{
    map_free(&sources->downloads, NULL);
    lru_dir_free(&sources->cache.lru_dir);
    free(sources->draft_folder);
}
