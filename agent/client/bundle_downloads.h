/* The bundles that jobs start from, source and inputs: fetched once each, and cached under a cap.
 */
#pragma once

#include "agent/cache/cache_evictor.h"
#include "agent/client/sync_client.h"

/* Start with all but downloads filled in. */
struct bundle_downloads {
    uv_loop_t *loop;
    struct client *client;
    const struct sync_client *link;
    struct cache_evictor cache;
    char *draft_folder;   /* for downloads under way, on the same file system */
    struct map downloads; /* by digest */
};

/* error is NULL once the bundle is at the path that was asked for. */
typedef void bundle_download_done(const struct error *error, void *context);

/*
 * Puts a hard link to the bundle at path, so that the cache may drop it at any time. Returns true
 * if that is done; otherwise calls done, once and later. While the server is unreachable it keeps
 * trying.
 */
bool bundle_downloads_get(struct bundle_downloads *sources, const char *digest, const char *path, bundle_download_done *done,
                 void *context);
/* Withdraws whatever was asked for with this context. */
void bundle_downloads_cancel(struct bundle_downloads *sources, const void *context);
/* Cancel every request first, and let the loop finish. */
void bundle_downloads_free(struct bundle_downloads *sources);
