/* The data directory, where a server or an agent keeps its state. One process locks it. */
#pragma once

#include "common/util/error.h"

/* This file marks a data directory, which contains tokens and must never be uploaded as source. */
#define DATA_DIR_MARKER ".ci-farm-data"
/* This subdirectory contains an agent's job workspaces, which may be uploaded as source. */
#define DATA_DIR_WORK "work"

struct data_dir {
    char *path; /* absolute */
    int lock;
};

/* Creates the directory if needed, marks it, and locks it until data_dir_close() or exit. */
bool data_dir_open(struct data_dir *dir, const char *path, struct error *error);
/* Creates a subdirectory. Returns its path, which the caller frees, or NULL. */
char *data_dir_make(const struct data_dir *dir, const char *name, struct error *error);
/* Works like data_dir_make(), but first removes any old contents. Use it for temporary files. */
char *data_dir_make_empty(const struct data_dir *dir, const char *name, struct error *error);
void data_dir_close(struct data_dir *dir);
