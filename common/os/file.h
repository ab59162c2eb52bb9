/* Blocking file operations. Every descriptor opened here is closed on exec. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "common/util/buffer.h"
#include "common/util/error.h"
#include "common/util/vec.h"

/* Appends the file to contents; fails if it is longer than limit. */
bool file_read(const char *path, int64_t limit, struct buffer *contents, struct error *error);
/* A file that a person may have edited, as text_decoded() gives it; or NULL. */
char *file_read_text(const char *path, int64_t limit, struct error *error);
/* The same for a small file, without the whitespace around its text. */
char *file_read_trimmed(const char *path, struct error *error);

/* These go on after a short transfer or a signal. On failure errno says why. */
bool file_write_all(int fd, const void *bytes, size_t length);
bool file_write_at(int fd, const void *bytes, size_t length, int64_t offset);
bool file_read_at(int fd, void *bytes, size_t length, int64_t offset);
/* Appends to contents until the end of input or until it holds more than limit. */
bool file_read_to_end(int fd, int64_t limit, struct buffer *contents);

enum file_durability {
    FILE_CACHED,  /* survives the process */
    FILE_DURABLE, /* survives the machine */
};

/* Writes a private (0600) file such that a reader sees the old text or the new, never a part. */
bool file_replace(const char *path, const char *text, enum file_durability durability,
                  struct error *error);
/* The same in place, which is cheaper, for a file that nobody reads meanwhile. */
bool file_overwrite(const char *path, const char *text, struct error *error);
/* Syncs the open file at from, renames it, and syncs the folder that now names it. */
bool file_commit(int fd, const char *from, const char *to, struct error *error);

/* Creates private folders as needed. */
bool file_make_dirs(const char *path, struct error *error);
/* The same, and syncs the parent of each new one, so that a power loss cannot remove it. */
bool file_make_durable_dirs(const char *path, struct error *error);
/* Removes whatever is at path, at any depth, read-only directories included. Follows no link. */
bool file_remove_tree(const char *path, struct error *error);
/* Adds the names in a folder, sorted. */
bool file_list(const char *folder, struct strings *names, struct error *error);

bool file_exists(const char *path);
bool file_is_dir(const char *path);
/* -1 if there is no such file. */
int64_t file_size(const char *path);
/* When its contents were last changed, and when anything about it was. Systems' names differ. */
struct timespec file_modified(const struct stat *status);
struct timespec file_changed(const struct stat *status);
/* The bytes that a plain user can still write on the disk of that folder; INT64_MAX if unknown. */
int64_t file_space_available(const char *folder);

/* On failure errno says why. */
bool file_open_pipe(int ends[2]);
/* Closes *fd unless it is negative, and sets it to -1. */
void file_close(int *fd);
