/*
 * A bundle of source, artifacts or reports: a tar file compressed with zstd. Everything here
 * streams, blocks, and is safe on any thread.
 */
#pragma once

#include <sys/types.h>

#include "common/util/digest.h"
#include "common/util/units.h"
#include "common/util/vec.h"

#define BUNDLE_SIZE_LIMIT (16 * GIB)

/* Neither keeps owners. */
enum bundle_kind {
    BUNDLE_REPRODUCIBLE, /* of a mode only the execute bit, and of a time only the seconds */
    BUNDLE_EXACT,        /* as build tools need it: Ninja compares nanoseconds */
};

/* Start with out, kind and perhaps progress. Whatever happens, end with bundle_finish(). */
struct bundle_writer {
    int out;
    enum bundle_kind kind;
    void (*progress)(int64_t packed, void *context); /* in bytes of the files' contents */
    void *context;
    struct archive *archive;
    int64_t packed;
};

/*
 * Adds the file, folder or link at path under a name, and passes over anything else. A file that
 * cannot be read is ERROR_INVALID or ERROR_NOT_FOUND.
 */
bool bundle_add(struct bundle_writer *writer, const char *name, const char *path,
                struct error *error);
/* ok says whether all went well so far. Returns whether the bundle is whole. */
bool bundle_finish(struct bundle_writer *writer, bool ok, struct error *error);
/* Adds paths under their own names, which are relative to the current folder, and finishes. */
bool bundle_pack(struct bundle_writer *writer, const struct strings *paths, struct error *error);

/* ---- Reading, from the descriptor's position ---- */

/*
 * Unpacks over what the current folder holds. Devices, FIFOs and set-id bits are left out. A bundle
 * that is damaged, or has an entry that would land outside the folder, is ERROR_INVALID.
 */
bool bundle_unpack(int in, struct error *error);

struct bundle_entry {
    const char *path;
    mode_t mode; /* with its type */
    int64_t size;
    const char *target;   /* of a link; otherwise NULL */
    struct digest digest; /* of its contents or its target, if that was asked for */
};

bool bundle_list(int in, void (*found)(const struct bundle_entry *entry, void *context),
                 void *context, struct error *error);
bool bundle_list_with_digests(int in,
                              void (*found)(const struct bundle_entry *entry, void *context),
                              void *context, struct error *error);
/* Copies one regular file to out. ERROR_NOT_FOUND if there is none, ERROR_INVALID past limit. */
bool bundle_copy_file(int in, const char *path, int64_t limit, int out, struct error *error);
