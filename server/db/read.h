/* Executes one query in a read transaction, with a time limit. Internal to server/db. */
#pragma once

#include "server/db/db.h"
#include "server/db/store.h"

struct read {
    struct store *store;
    enum read_class class;
    store_query *query;
    struct query_parameters parameters;
    store_read_done *done;
    void *context;
    json_t *result;
    struct error error;
};

/* Sets read->result and read->error. It runs on a reader thread or on the writer thread. */
void read_execute(struct db *db, struct read *read);
