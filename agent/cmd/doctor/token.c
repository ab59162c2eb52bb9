/* Whether the server would let the agent in, by its own token or by enrolling. */
#include <stdlib.h>

#include "agent/client/token_check.h"
#include "agent/cmd/doctor/checks.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define TOKEN "token"

/* As the agent does, it turns to the enrolment token if its own is missing or unknown. */
static bool check_own(struct checkup *checkup, uv_loop_t *loop, struct client *client,
                      const struct agent_settings *settings)
{
    char *token =
        settings->data
            ? sync_client_read_own_token(path_in(settings->data, LINK_IDENTITY_FILE).text, settings->name)
            : NULL;
    struct token_answer answer =
        token ? whose_token(loop, client, token) : (struct token_answer){0};
    bool is_good = text_equal(answer.role, "agent");
    if (is_good)
        checkup_add(checkup, TOKEN, CHECKUP_OK, "the agent is enrolled as %s", settings->name);
    else if (answer.is_answered)
        checkup_add(checkup, TOKEN, CHECKUP_WARNING,
                    "the server no longer knows the agent's own token; keep a good enrolment "
                    "token in token_file, and the agent enrols anew");
    free(answer.role);
    free(token);
    return is_good;
}

static void check_enrolment(struct checkup *checkup, uv_loop_t *loop, struct client *client,
                            const char *path)
{
    struct error error;
    char *token = sync_client_read_enroll_token(path, &error);
    struct token_answer answer =
        token ? whose_token(loop, client, token) : (struct token_answer){.error = error};
    if (!answer.is_answered)
        checkup_fault(checkup, TOKEN, answer.error.message, "look at the server's log");
    else if (!answer.role)
        checkup_add(checkup, TOKEN, CHECKUP_FAULT,
                    "the server does not know the token in %s, or no longer does; copy its "
                    "enroll.token there, and check that a proxy passes Authorization on",
                    path);
    else if (!text_equal(answer.role, "enrol"))
        checkup_add(checkup, TOKEN, CHECKUP_FAULT,
                    "the token in %s has the role '%s', which cannot enrol; copy the server's "
                    "enroll.token there",
                    path, answer.role);
    else
        checkup_add(checkup, TOKEN, CHECKUP_OK, "the enrolment token in %s is good", path);
    free(answer.role);
    free(token);
}

void doctor_check_token(struct checkup *checkup, uv_loop_t *loop, const char *url,
                        const struct agent_settings *settings)
{
    struct error error;
    struct client *client = client_open(loop, url, &settings->trust, &error);
    if (!client) {
        checkup_fault(checkup, TOKEN, error.message, "mend 'server'");
        return;
    }
    if (!check_own(checkup, loop, client, settings)) {
        if (settings->token_file)
            check_enrolment(checkup, loop, client, settings->token_file);
        else
            checkup_add(checkup, TOKEN, CHECKUP_SKIPPED,
                        "none is named; give the agent's --config, or --token-file");
    }
    client_close(client);
}
