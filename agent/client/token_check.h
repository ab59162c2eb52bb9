/* Asks the server whose token this is, which neither enrols nor disturbs a running agent. */
#pragma once

#include "common/client/client.h"

struct token_answer {
    bool is_over;
    bool is_answered;
    char *role;         /* for the caller to free; NULL if the server does not know the token */
    struct error error; /* unless it is answered */
};

/* Runs the loop until the call is over. The client keeps the token. */
struct token_answer whose_token(uv_loop_t *loop, struct client *client, const char *token);
