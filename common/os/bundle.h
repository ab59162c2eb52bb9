/*
 * Reads and writes bundles: zstd-compressed tar files of source, artifacts or reports. The
 * functions stream their data, block, and are safe to call from any thread.
 */
#pragma once

#include <sys/types.h>

#include "common/util/digest.h"
#include "common/util/units.h"
#include "common/util/vec.h"

#define BUNDLE_SIZE_LIMIT (16 * GIB)

/* Neither kind records the owners of files. */
enum bundle_kind {
    BUNDLE_REPRODUCIBLE, /* keeps only the execute bit of a mode, and whole seconds of a time */
    BUNDLE_EXACT,        /* keeps permissions and nanoseconds, which Ninja compares */
};

/* Set out, kind and optionally progress. Always call bundle_finish(), even after a failure. */
struct bundle_writer {
    int out;
    enum bundle_kind kind;
    void (*progress)(int64_t packed, void *context); /* packed counts bytes of file contents */
    void *context;
    struct archive *archive;
    int64_t packed;
};

/*
 * Adds the file, directory or symbolic link at path under the given name, and skips other types. A
 * file that cannot be read gives ERROR_INVALID or ERROR_NOT_FOUND.
 */
bool bundle_add(struct bundle_writer *writer, const char *name, const char *path,
                struct error *error);
/* Pass ok = false if an earlier step failed. Returns true if the bundle is complete. */
bool bundle_finish(struct bundle_writer *writer, bool ok, struct error *error);
/* Adds the paths, which are relative to the current directory, and calls bundle_finish(). */
bool bundle_pack(struct bundle_writer *writer, const struct strings *paths, struct error *error);

/* ---- Reading. Each function starts at the descriptor's current position. ---- */

/*
 * Unpacks into the current directory, overwriting existing files. Devices, FIFOs and set-id bits
 * are skipped. A damaged bundle, or an entry that would be written outside the directory, gives
 * ERROR_INVALID.
 */
bool bundle_unpack(int in, struct error *error);

struct bundle_entry {
    const char *path;
    mode_t mode; /* includes the file type */
    int64_t size;
    const char *target;   /* a symbolic link's target, or NULL */
    struct digest digest; /* of the contents or target; set by bundle_list_with_digests() */
};

bool bundle_list(int in, void (*found)(const struct bundle_entry *entry, void *context),
                 void *context, struct error *error);
bool bundle_list_with_digests(int in,
                              void (*found)(const struct bundle_entry *entry, void *context),
                              void *context, struct error *error);
/*
 * Copies one regular file to out. Fails with ERROR_NOT_FOUND if the bundle has no such file, and
 * with ERROR_INVALID if the file is larger than limit.
 */
bool bundle_copy_file(int in, const char *path, int64_t limit, int out, struct error *error);
