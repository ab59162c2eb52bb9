/* Checks that the server would accept the agent, by its own token or by enrolling it. */
#include <stdlib.h>

#include "agent/client/token_check.h"
#include "agent/cmd/doctor/checks.h"
#include "agent/sandbox/job_user_check.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define TOKEN "token"

/* Returns false if the agent would have to enroll, because its own token is missing or unknown. */
static bool check_own_token(struct diagnostics *diagnostics, uv_loop_t *loop, struct client *client,
                            const struct agent_settings *settings)
{
    char *token = settings->data
                      ? sync_client_read_own_token(
                            path_in(settings->data, AGENT_IDENTITY_FILE).text, settings->name)
                      : NULL;
    struct token_check answer =
        token ? token_check_run(loop, client, token) : (struct token_check){0};
    bool is_good = text_equal(answer.role, "agent");
    if (is_good)
        diagnostics_add(diagnostics, TOKEN, DIAGNOSTIC_OK, "the agent is enrolled as %s",
                        settings->name);
    else if (answer.answered)
        diagnostics_add(diagnostics, TOKEN, DIAGNOSTIC_WARNING,
                        "the server no longer knows the agent's own token; keep a good enrollment "
                        "token in token_file, and the agent enrolls again");
    free(answer.role);
    free(token);
    return is_good;
}

static void check_enroll_token(struct diagnostics *diagnostics, uv_loop_t *loop,
                               struct client *client, const char *path)
{
    struct error error;
    char *token = sync_client_read_enroll_token(path, &error);
    struct token_check answer =
        token ? token_check_run(loop, client, token) : (struct token_check){.error = error};
    if (!answer.answered)
        diagnostics_fault(diagnostics, TOKEN, answer.error.message, "look at the server's log");
    else if (!answer.role)
        diagnostics_add(diagnostics, TOKEN, DIAGNOSTIC_FAULT,
                        "the server does not know the token in %s, or no longer does; copy its "
                        "enroll.token there, and check that a proxy passes Authorization on",
                        path);
    else if (!text_equal(answer.role, "enrol"))
        diagnostics_add(diagnostics, TOKEN, DIAGNOSTIC_FAULT,
                        "the token in %s has the role '%s', which cannot enroll; copy the server's "
                        "enroll.token there",
                        path, answer.role);
    else
        diagnostics_add(diagnostics, TOKEN, DIAGNOSTIC_OK, "the enrollment token in %s is good",
                        path);
    free(answer.role);
    free(token);
}

void doctor_check_token(struct diagnostics *diagnostics, uv_loop_t *loop, const char *url,
                        const struct agent_settings *settings)
{
    struct error error;
    struct client *client = client_open(loop, url, &settings->trust, &error);
    if (!client) {
        diagnostics_fault(diagnostics, TOKEN, error.message, "fix 'server'");
        return;
    }
    if (!check_own_token(diagnostics, loop, client, settings)) {
        if (settings->token_file)
            check_enroll_token(diagnostics, loop, client, settings->token_file);
        else
            diagnostics_add(diagnostics, TOKEN, DIAGNOSTIC_SKIPPED,
                            "none is named; give the agent's --config, or --token-file");
    }
    client_close(client);
}
