#include "server/api/upload_space.h"

#include <stdlib.h>

#include "common/os/clock.h"
#include "common/util/text.h"
#include "common/util/units.h"
#include "server/api/attempts.h"

/* With less than this above the agents' limit, the disk counts as full for everyone. */
#define ORDINARY_UPLOAD (4 * MIB)

void upload_space_forget(struct server *server, int64_t attempt_id)
{
    free(map_remove_id(&server->space_waits, attempt_id));
}

static bool has_waited_too_long(struct server *server, int64_t attempt_id)
{
    struct error full;
    if (!space_check(&server->space, SPACE_OPEN_WORK, ORDINARY_UPLOAD, &full)) {
        upload_space_forget(server, attempt_id);
        return false;
    }
    int64_t *since = map_get_id(&server->space_waits, attempt_id);
    if (!since) {
        since = mem_alloc(sizeof(*since));
        *since = clock_steady();
        map_put_id(&server->space_waits, attempt_id, since);
    }
    return clock_steady() - *since >= server->max_space_wait;
}

static void end_attempt(struct server *server, struct attempt *attempt, const struct error *error)
{
    struct outcome outcome = {0};
    char *note = mem_printf("the job's results or artifacts are too large: %s", error->message);
    outcome_set(&outcome, ENDING_LAB_FAULT, note);
    outcome.remote_fault = true;
    free(note);
    log_queue_seal(&server->logs, attempt->id, NULL, NULL, NULL);
    farm_finish(server->farm, attempt, &outcome, &(struct results){0}, server_now());
    server_settle(server);
}

void upload_space_refuse(struct http_request *request, struct attempt *attempt,
                         const struct error *error)
{
    struct server *server = request->context;
    if (has_waited_too_long(server, attempt->id))
        end_attempt(server, attempt, error);
    http_reply_failure(request, error);
}

void upload_space_check_body(struct http_request *request, int64_t length)
{
    struct server *server = request->context;
    struct error error;
    int64_t id;
    bool is_agent = request->route->access == ROLE_AGENT;
    if (space_check(&server->space, is_agent ? SPACE_OPEN_WORK : SPACE_NEW_WORK, length, &error))
        return;
    bool names_attempt = is_agent && text_to_int(request->argument, &id);
    struct attempt *attempt = names_attempt ? attempts_find(request, id) : NULL;
    if (attempt)
        upload_space_refuse(request, attempt, &error);
    else if (names_attempt && store_is_saved(server->store)) /* this answer cannot wait */
        http_reply_error(request, 410, ATTEMPT_IS_OVER);
    else
        http_reply_failure(request, &error);
}
