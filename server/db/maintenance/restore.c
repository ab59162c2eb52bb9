#include "server/db/maintenance/restore.h"

#include <inttypes.h>

#include "common/os/file.h"
#include "common/os/path.h"
#include "server/db/maintenance/backup.h"
#include "server/storage/log_files.h"

#define REMEDY "restore a whole backup into an empty directory"

bool restore_check_database(const char *data, struct error *error)
{
    bool is_backup = file_exists(path_in(data, BACKUP_MARKER).text);
    if (!file_exists(path_in(data, "farm.db").text) &&
        (is_backup || log_find_after(path_in(data, "logs").text, 0)))
        return error_set(error, ERROR_INVALID,
                         "%s holds part of a farm, but no farm.db; " REMEDY
                         ", or start a new farm in one",
                         data);
    if (is_backup && file_size(path_in(data, "farm.db-wal").text) > 0)
        return error_set(error, ERROR_INVALID,
                         "%s holds a backup beside the farm.db-wal of another database; " REMEDY,
                         data);
    return true;
}

bool restore_check_logs(const char *logs, int64_t last_attempt_id, struct error *error)
{
    int64_t stray = log_find_after(logs, last_attempt_id);
    return !stray ||
           error_set(error, ERROR_INVALID,
                     "%s holds the log of attempt %" PRId64 ", which farm.db does not know; " REMEDY
                     ", or move away the logs numbered above %" PRId64,
                     logs, stray, last_attempt_id);
}
