/* Within server/db: brings a database up to the schema of this release. */
#pragma once

#include "server/db/db.h"

/*
 * Applies each file of schema/ that the database lacks, in a transaction of its own, and sets the
 * connection up for writing. Refuses, untouched, a database that is newer or not ours.
 */
bool migrate(struct db *db);
