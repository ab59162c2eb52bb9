/* The bundles that jobs start from, source and inputs: fetched once each, and cached under a cap.
 */
#pragma once

#include "agent/cache/cache_evictor.h"
#include "agent/client/sync_client.h"

/* Start with all but downloads filled in. */
struct sources {
    uv_loop_t *loop;
    struct client *client;
    const struct link *link;
    struct trimmer cache;
    char *draft_folder;   /* for downloads under way, on the same file system */
    struct map downloads; /* by digest */
};

/* error is NULL once the bundle is at the path that was asked for. */
typedef void sources_done(const struct error *error, void *context);

/*
 * Puts a hard link to the bundle at path, so that the cache may drop it at any time. Returns true
 * if that is done; otherwise calls done, once and later. While the server is unreachable it keeps
 * trying.
 */
bool sources_get(struct sources *sources, const char *digest, const char *path, sources_done *done,
                 void *context);
/* Withdraws whatever was asked for with this context. */
void sources_cancel(struct sources *sources, const void *context);
/* Cancel every request first, and let the loop finish. */
void sources_free(struct sources *sources);
