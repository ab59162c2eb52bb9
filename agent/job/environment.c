#include "agent/job/environment.h"

#include <inttypes.h>

#include "agent/devices/device_env.h"
#include "agent/devices/local_device.h"
#include "common/util/buffer.h"

/* git needs these to reach a server. The job itself does not inherit them. */
static const char *const GIT_VARIABLES[] = {
    "*_proxy",
    "*_PROXY",
    "GIT_SSL_*",
    "GIT_SSH_COMMAND",
    "GIT_PROXY_*",
    "GIT_EXEC_PATH",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "SSL_CERT_*",
    NULL,
};

void environment_for_helpers(struct env *env, const struct job_user *user)
{
    device_env_init_for_job(env);
    env_inherit_matching(env, GIT_VARIABLES);
    env_set(env, "HOME", user ? user->home : NULL);
}

void environment_init(struct env *env, const char *home, const char *tmp)
{
    device_env_init_for_job(env);
    env_set(env, "CI", "true");
    env_set(env, "HOME", home);
    env_set(env, "TMPDIR", tmp);
}

static void set_device_ids(struct env *env, const struct assignment *assignment)
{
    struct buffer ids = {0};
    for (size_t i = 0; i < assignment->device_count; i++)
        buffer_printf(&ids, "%s%" PRId64, i ? "," : "", assignment->devices[i].id);
    env_set_int(env, "CI_FARM_DEVICE", assignment->devices[0].id);
    env_set(env, "CI_FARM_DEVICES", ids.data);
    buffer_free(&ids);
}

bool environment_add_job(struct env *env, const struct helper_programs *helpers,
                         const struct vec *devices, const struct assignment *assignment,
                         struct error *error)
{
    const struct local_device *first = devices->items[0];
    for (size_t i = 0; i < assignment->env.count; i++)
        env_put(env, assignment->env.items[i]);
    env_set_int(env, "CI_FARM_RUN", assignment->run_id);
    env_set_int(env, "CI_FARM_JOB", assignment->job_id);
    env_set_int(env, "CI_FARM_ATTEMPT", assignment->number);
    set_device_ids(env, assignment);
    env_set_int(env, "CI_FARM_SHARD", assignment->shard);
    env_set_int(env, "CI_FARM_SHARDS", assignment->shards);
    env_set(env, "CI_FARM_COMMIT", assignment->commit ? assignment->commit : "");
    env_set(env, "CI_FARM_DEVICE_MODEL", attributes_device_name(&first->attrs));
    return device_env_confine(env, devices, helpers, error);
}
