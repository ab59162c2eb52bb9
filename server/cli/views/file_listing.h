/* Prints the files of jobs' bundles as they arrive, as a table or as JSON, in constant memory. */
#pragma once

#include "common/util/json.h"

/* Initialize the first three fields, and leave the rest zero. */
struct file_listing {
    const char *key; /* the name of the list in the JSON document */
    bool json;
    int64_t highest_job; /* sets the width of the first column */
    int64_t job;         /* the job of the current bundle, or 0 before the first */
    bool has_files;      /* whether a file of the current bundle has been printed */
};

/* Starts the files of one bundle. bundle is {"job", "suite", "digest", "size", "folder"}. */
void file_listing_add_bundle(struct file_listing *listing, json_t *bundle);
void file_listing_add_files(struct file_listing *listing, const json_t *files);
/*
 * Ends the JSON document, and returns whether it printed one. An error after output has begun
 * becomes the document's "error" field.
 */
bool file_listing_finish(const struct file_listing *listing, const char *error);
