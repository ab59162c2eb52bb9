#include "agent/client/token_check.h"

static void on_reply(const struct client_reply *reply, void *context)
{
    *(struct token_check *)context = (struct token_check){
        true, reply->ok, mem_strdup(json_get_text(reply->json, "role")), reply->error};
}

struct token_check token_check_run(uv_loop_t *loop, struct client *client, const char *token)
{
    struct token_check check = {0};
    client_set_token(client, token);
    client_send(client, &(struct client_request){"GET", "/api/v1/session", .done = on_reply,
                                                 .context = &check});
    while (!check.done)
        uv_run(loop, UV_RUN_ONCE);
    return check;
}
