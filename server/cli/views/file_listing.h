/* Prints the files of jobs' bundles as they arrive, as a table or as JSON, in constant memory. */
#pragma once

#include "common/util/json.h"

/* Start with the first three. */
struct file_listing {
    const char *key; /* of the list in the JSON document */
    bool json;
    int64_t highest_job; /* which sets the width of the first column */
    int64_t job;         /* of the current bundle; 0 before the first */
    bool has_files;      /* the current bundle */
};

/* bundle is {"job", "suite", "digest", "size", "folder"}. Its files follow. */
void file_listing_add_bundle(struct file_listing *listing, json_t *bundle);
void file_listing_add_files(struct file_listing *listing, const json_t *files);
/* If output has begun, an error becomes a field of the document. Returns whether it printed JSON.
 */
bool file_listing_finish(const struct file_listing *listing, const char *error);
