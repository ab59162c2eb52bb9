/* Upgrades a database to the schema of this release. Internal to server/db. */
#pragma once

#include "server/db/db.h"

/*
 * Applies each file of schema/ that the database lacks, in its own transaction, and configures the
 * connection for writing. Fails without changing anything if the database was written by a newer
 * release or by another program.
 */
bool migrate(struct db *db);
