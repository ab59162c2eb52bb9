#include "server/db/read.h"

#include "common/os/clock.h"
#include "common/util/units.h"

/* An open read prevents the write-ahead log from being reset, so reads have a time limit. */
#define READ_DEADLINE (10 * SECOND)
#define STEPS_BETWEEN_DEADLINE_CHECKS 10000

static int is_past_deadline(void *deadline)
{
    return clock_monotonic() > *(const int64_t *)deadline;
}

void read_execute(struct db *db, struct read *read)
{
    int64_t deadline = clock_monotonic() + READ_DEADLINE;
    sqlite3_progress_handler(db->handle, STEPS_BETWEEN_DEADLINE_CHECKS, is_past_deadline,
                             &deadline);
    db_run(db, "BEGIN", NULL);
    read->result = read->query(db, &read->parameters);
    sqlite3_progress_handler(db->handle, 0, NULL, NULL);
    read->error = db->error;
    db_rollback(db);
}
