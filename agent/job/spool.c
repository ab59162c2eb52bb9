#include "agent/job/spool.h"

#include "common/os/file.h"
#include "common/os/path.h"

bool spool_create(const char *spool, const struct assignment *assignment, struct error *error)
{
    json_t *json = assignment_to_json(assignment);
    bool ok = file_make_dirs(spool, error) &&
              file_overwrite_json(path_in(spool, SPOOL_ASSIGNMENT).text, json, error);
    json_decref(json);
    return ok;
}

bool spool_read_assignment(const char *spool, struct assignment *assignment, struct error *error)
{
    json_t *json = file_read_json(path_in(spool, SPOOL_ASSIGNMENT).text, error);
    bool ok = json && assignment_from_json(assignment, json, error);
    json_decref(json);
    if (!ok)
        error->code = ERROR_SYSTEM;
    return ok;
}
