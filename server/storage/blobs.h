/* Files stored under their own digests: bundles of every kind. Blocking, and safe on any thread. */
#pragma once

#include "common/os/path.h"
#include "common/util/json.h"

/* Beside a bundle: the list of its files, once that has been asked for. */
#define BLOB_LIST_SUFFIX ".files"

/* digest must be valid. */
struct path blob_path(const char *folder, const char *digest);

/* Whether the store has it; if so, retention counts its age from now. */
bool blob_touch(const char *folder, const char *digest);

/* Checks that the open file at path has that digest, syncs it, and moves it into the store. */
bool blob_add_file(const char *folder, const char *digest, int fd, const char *path,
                struct error *error);

/* A piece of a blob that arrives in several. Sending one twice, even at once, does no harm. */
struct blob_chunk {
    const char *name; /* the sender's own for the whole, which lasts a day past its last piece */
    const char *digest;
    int64_t size; /* of the whole */
    int64_t offset;
    const char *bytes;
    size_t length;
};

/*
 * Sets *stored to where the next piece should start; to the size once the blob is in the store. A
 * whole that has another digest is dropped, with ERROR_CONFLICT.
 */
bool blob_add_chunk(const char *folder, const struct blob_chunk *piece, int64_t *stored,
                    struct error *error);

/*
 * A page of a bundle's entries: {"files": [{"path", "type", "mode", "size", "target"}], "next"}.
 * The first call reads the whole bundle, and leaves a list beside it as DIGEST.files.
 */
json_t *blob_list_files(const char *folder, const char *digest, int64_t cursor, int64_t limit,
                        struct error *error);
/* One file of a bundle, as a descriptor for the caller to close, or -1. */
int blob_open_file(const char *folder, const char *digest, const char *path, struct error *error);
