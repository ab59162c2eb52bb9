#include "agent/client/token_check.h"

static void on_reply(const struct client_reply *reply, void *context)
{
    *(struct token_answer *)context = (struct token_answer){
        true, reply->ok, mem_strdup(json_get_text(reply->json, "role")), reply->error};
}

struct token_answer whose_token(uv_loop_t *loop, struct client *client, const char *token)
{
    struct token_answer answer = {0};
    client_set_token(client, token);
    client_send(client, &(struct client_request){"GET", "/api/v1/session", .done = on_reply,
                                                 .context = &answer});
    while (!answer.is_over)
        uv_run(loop, UV_RUN_ONCE);
    return answer;
}
