/*
 * A content-addressed store for source, artifact and report bundles: each file is named by its
 * digest. These functions block, and are safe on any thread.
 */
#pragma once

#include "common/os/path.h"
#include "common/util/json.h"

/* The suffix of the file that caches a bundle's list of entries. It is created on first use. */
#define BLOB_LIST_SUFFIX ".files"

/* digest must be valid. */
struct path blob_path(const char *dir, const char *digest);

/* Returns true if the blob exists, and resets its age for retention. */
bool blob_touch(const char *dir, const char *digest);

/* Checks that the open file at path has that digest, syncs it, and moves it into the store. */
bool blob_add_file(const char *dir, const char *digest, int fd, const char *path,
                   struct error *error);

/* One chunk of an upload. It is safe to send a chunk twice, even concurrently. */
struct blob_chunk {
    const char *name; /* identifies the upload, which expires a day after its last chunk */
    const char *digest;
    int64_t size; /* the size of the whole blob */
    int64_t offset;
    const char *bytes;
    size_t length;
};

/*
 * Sets *stored to the offset of the next chunk, or to the size if the blob is complete. If the
 * complete upload has the wrong digest, deletes it and fails with ERROR_CONFLICT.
 */
bool blob_add_chunk(const char *dir, const struct blob_chunk *chunk, int64_t *stored,
                    struct error *error);

/*
 * Returns a page of entries: {"files": [{"path", "type", "mode", "size", "target"}], "next"}. The
 * first call reads the whole bundle, and caches the list beside it as DIGEST.files.
 */
json_t *blob_list_files(const char *dir, const char *digest, int64_t cursor, int64_t limit,
                        struct error *error);
/* Unpacks one file of a bundle. Returns a descriptor that the caller closes, or -1. */
int blob_open_file(const char *dir, const char *digest, const char *path, struct error *error);
