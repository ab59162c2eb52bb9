/* Asks the server which role a token has. This neither enrolls nor disturbs a running agent. */
#pragma once

#include "common/client/client.h"

struct token_check {
    bool done;
    bool answered;
    char *role;         /* NULL if the server does not know the token; the caller frees it */
    struct error error; /* set if the server did not answer */
};

/* Runs the loop until the request has ended. The client keeps the token afterwards. */
struct token_check token_check_run(uv_loop_t *loop, struct client *client, const char *token);
