/* The folder in which a server or an agent keeps its state, held by one process at a time. */
#pragma once

#include "common/util/error.h"

/* A folder that holds this file holds tokens, and is never sent as source. */
#define DATA_DIR_MARKER ".ci-farm-data"
/* Where an agent's jobs have their workspaces, which are not the farm's data. */
#define DATA_DIR_WORK "work"

struct data_dir {
    char *path; /* absolute */
    int lock;
};

/* Creates the folder if needed, marks it, and locks it until data_dir_close() or exit. */
bool data_dir_open(struct data_dir *folder, const char *path, struct error *error);
/* Creates the named folder inside. Returns its path, for the caller to free, or NULL. */
char *data_dir_make(const struct data_dir *folder, const char *name, struct error *error);
/* The same for a folder of passing files, which starts empty. */
char *data_dir_make_empty(const struct data_dir *folder, const char *name,
                             struct error *error);
void data_dir_close(struct data_dir *folder);
