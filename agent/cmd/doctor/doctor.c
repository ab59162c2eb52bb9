#include "agent/cmd/doctor/doctor.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/cmd/doctor/checks.h"
#include "agent/sandbox/job_user_check.h"
#include "common/protocol/device.h"

char *doctor_user_name(uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    return account ? mem_strdup(account->pw_name) : mem_printf("#%u", uid);
}

static void check_settings(struct checkup *checkup, const struct agent_settings *settings)
{
    struct error error;
    json_t *labels = json_object();
    if (!name_check("host", settings->name, &error) ||
        !labels_add(labels, settings->labels, &error))
        checkup_fault(checkup, "settings", error.message, "mend 'name' or 'labels'");
    json_decref(labels);
    if (settings->setup && access(settings->setup, R_OK) != 0) {
        error_errno(&error, "cannot read the setup script %s", settings->setup);
        checkup_fault(checkup, "settings", error.message, "mend 'setup'");
    }
}

/* Returns the user as whom the devices can be tried, or NULL for our own. */
static struct job_user *check_job_user(struct checkup *checkup,
                                       const struct agent_settings *settings, struct local *local)
{
    struct error error;
    if (!settings->job_user)
        return NULL;
    struct job_user *user = job_user_check_find(settings->job_user, &error);
    struct job_user_check isolation = {settings->job_user, user,
                                  settings->data ? settings->data : local->scratch,
                                  settings->token_file, settings->setup};
    if (user && helper_programs_set_user(&local->helpers, user, &error) && job_user_check_run(&isolation, &error))
        checkup_add(checkup, "job user", CHECKUP_OK, "jobs run as %s, who can read no token",
                    settings->job_user);
    else
        checkup_fault(checkup, "job user", error.message, "mend that, or drop --job-user");
    return user;
}

static void check_server(struct checkup *checkup, uv_loop_t *loop,
                         const struct agent_settings *settings)
{
    struct error error;
    if (!settings->server) {
        checkup_add(checkup, "server", CHECKUP_SKIPPED,
                    "none is named; give the agent's --config, or --server");
        return;
    }
    char *url = client_clean_url(settings->server, &error);
    if (!url || !trust_check(&settings->trust, url, &error))
        checkup_fault(checkup, "server", error.message, "mend 'server'");
    else if (doctor_check_route(checkup, url, &settings->trust))
        doctor_check_token(checkup, loop, url, settings);
    else
        checkup_add(checkup, "token", CHECKUP_SKIPPED, "there is no way to the server");
    free(url);
}

int doctor_run(const struct agent_settings *settings, bool json)
{
    struct checkup checkup = {json, json_array()};
    struct job_user *user = NULL;
    struct local local;
    struct error error;
    check_settings(&checkup, settings);
    if (local_open(&local, &error)) {
        user = check_job_user(&checkup, settings, &local);
        local_take_inventory(&local);
        doctor_check_drivers(&checkup, &local, settings->canary_timeout);
        doctor_check_confinement(&checkup, &local);
    } else {
        checkup_fault(&checkup, "drivers", error.message, "install the agent again");
    }
    char *name = doctor_user_name(user ? user->uid : geteuid());
    doctor_check_permissions(&checkup, user, name);
    doctor_check_disk(&checkup, settings);
    check_server(&checkup, &local.loop, settings);
    local_close(&local);
    free(name);
    free(user);
    return checkup_finish(&checkup);
}
