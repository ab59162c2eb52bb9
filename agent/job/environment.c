#include "agent/job/environment.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/devices/backends/opencl/icd.h"
#include "common/jobfile/job_env.h"
#include "common/os/path.h"
#include "common/protocol/device.h"
#include "common/util/buffer.h"
#include "common/util/text.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

/* What a job inherits: the settings that decide which devices a driver shows, and how they act. */
static const char *const ALLOWED[] = {
    "PATH",
    "LANG",
    "TZ",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "POCL_*",
    "RUSTICL_*",
    "OCLGRIND_*",
    "MESA_*",
    "GALLIUM_*",
    "LP_*",
    "LIBGL_*",
    "CUDA_*",
    "NVIDIA_*",
    "HSA_*",
    "HIP_*",
    "ROCM_*",
    "ROCR_*",
    "AMD_*",
    "GPU_*",
    "NEO_*",
    "NEORead*",
    "IGC_*",
    "CL_CONFIG_*",
    "CLVK_*",
    "ZE_AFFINITY_MASK",
    NULL,
};

/* Even under those names, credentials stay with the agent. */
static const char *const WITHHELD[] = {"*TOKEN*", "*SECRET*", "*PASSWORD*", "*_KEY", NULL};

static const char *const FOR_GIT[] = {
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

static bool matches_any(const char *const *patterns, const char *name)
{
    for (; *patterns; patterns++) {
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    }
    return false;
}

static json_t *inherit(bool everything)
{
    json_t *env = json_object();
    for (char **entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        char *name = mem_strndup(*entry, length);
        if ((*entry)[length] &&
            (everything || (matches_any(ALLOWED, name) && !matches_any(WITHHELD, name))))
            json_set_text(env, name, *entry + length + 1);
        free(name);
    }
    if (!job_env_second_amd_mask(env, "GPU_DEVICE_ORDINAL"))
        json_object_del(env, "GPU_DEVICE_ORDINAL");
    return env;
}

static void set_default(json_t *env, const char *name, const char *value)
{
    if (!json_object_get(env, name))
        json_set_text(env, name, value);
}

static bool is_icd(const char *driver)
{
    return driver && !text_equal(driver, OPENCL_APPLE_FRAMEWORK);
}

/* Releases env and returns NULL on failure. */
static json_t *show_one_driver(json_t *env, const struct helper_programs *helpers,
                               const char *driver, struct error *error)
{
    char *folder = icd_folder(helpers->icd_base, is_icd(driver) ? driver : NULL, error);
    if (!folder || (helpers->user && !icd_share_folder(folder, error))) {
        free(folder);
        json_decref(env);
        return NULL;
    }
    json_set_text(env, "OCL_ICD_VENDORS", folder);
    json_object_del(env, "OCL_ICD_FILENAMES");
    json_object_del(env, "OPENCL_LAYERS");
    free(folder);
    return env;
}

/* PoCL lists no device if it cannot make its cache, and a service may have no home to put it in. */
static json_t *lend_cache(json_t *env, const struct helper_programs *helpers)
{
    set_default(env, "POCL_CACHE_DIR", path_in(helpers->icd_base, HELPER_POCL_CACHE).text);
    return env;
}

json_t *environment_of_agent(void)
{
    return inherit(true);
}

json_t *environment_for_probe(const struct helper_programs *helpers, const char *opencl_driver,
                              struct error *error)
{
    json_t *env = lend_cache(inherit(!helpers->user), helpers);
    return opencl_driver ? show_one_driver(env, helpers, opencl_driver, error) : env;
}

/* Exactly one, since each of the others would count again among what it leaves. */
static void set_amd_mask(json_t *env, const char *mask)
{
    for (const char *const *name = JOB_ENV_AMD_MASKS; *name; name++)
        json_object_del(env, *name);
    json_set_text(env, "ROCR_VISIBLE_DEVICES", mask);
}

/*
 * A vendor's mask also hides its cards from its OpenCL. So where we have no name for the card that
 * the mask takes, the agent's own mask stays, and the layer does the choosing.
 */
static void set_masks(json_t *env, const json_t *views)
{
    const json_t *cuda = json_object_get(views, "cuda");
    const json_t *hip = json_object_get(views, "hip");
    const json_t *attrs = json_object_get(json_object_get(views, "opencl"), "attrs");
    const char *vendor = device_is_hardware(attrs) ? json_get_text(attrs, "vendor") : NULL;
    if (!text_equal(vendor, "intel"))
        json_object_del(env, "ZE_AFFINITY_MASK");
    if (hip) {
        set_amd_mask(env, json_get_text(hip, "identity"));
        return;
    }

    const char *card = cuda                           ? json_get_text(cuda, "identity")
                       : text_equal(vendor, "nvidia") ? json_get_text(attrs, "uuid")
                                                      : "";
    if (!text_equal(vendor, "amd"))
        set_amd_mask(env, "");
    json_set_text(env, "CUDA_VISIBLE_DEVICES", card ? card : getenv("CUDA_VISIBLE_DEVICES"));
    if (cuda)
        json_set_text(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
}

static json_t *confine(json_t *env, const struct helper_programs *helpers, const json_t *device,
                       struct error *error)
{
    const json_t *views = json_object_get(device, "views");
    const json_t *opencl = json_object_get(views, "opencl");
    const char *driver = json_get_text(opencl, "driver");
    set_masks(env, views);
    json_set_text(env, JOB_ENV_DEVICE_TYPE,
                  json_get_text(json_object_get(device, "attrs"), "type"));
    json_set_text(env, JOB_ENV_OPENCL_DEVICES, json_get_text(opencl, "identity"));
    env = show_one_driver(env, helpers, driver, error);
    if (env && is_icd(driver))
        json_set_text(env, "OPENCL_LAYERS", helpers->layer);
    return env;
}

static json_t *allowed_environment(void)
{
    json_t *env = inherit(false);
    set_default(env, "PATH", "/usr/local/bin:/usr/bin:/bin");
    set_default(env, "LANG", "C.UTF-8");
    return env;
}

json_t *environment_for_device(const struct helper_programs *helpers, const json_t *device,
                               struct error *error)
{
    return confine(lend_cache(allowed_environment(), helpers), helpers, device, error);
}

static void append_name(json_t *object, const json_t *other, const char *key, char separator)
{
    const char *names = json_get_text(object, key);
    const char *name = json_get_text(other, key);
    if (names && name)
        json_object_set_new(object, key, json_sprintf("%s%c%s", names, separator, name));
}

json_t *environment_join_devices(const json_t *devices)
{
    json_t *joined = json_deep_copy(json_array_get(devices, 0));
    for (size_t i = 1; i < json_array_size(devices); i++) {
        const char *api;
        json_t *view;
        json_object_foreach (json_object_get(joined, "views"), api, view) {
            const json_t *other =
                json_object_get(json_object_get(json_array_get(devices, i), "views"), api);
            append_name(view, other, "identity", text_equal(api, "opencl") ? '\n' : ',');
            append_name(json_object_get(view, "attrs"), json_object_get(other, "attrs"), "uuid",
                        ',');
        }
    }
    return joined;
}

void environment_for_helpers(struct env *env, const struct job_user *user)
{
    env_init_for_job(env);
    env_inherit_matching(env, FOR_GIT);
    env_set(env, "HOME", user ? user->home : NULL);
}

void environment_init(struct env *env, const char *home, const char *tmp)
{
    json_t *allowed = allowed_environment();
    environment_to_strings(allowed, &env->entries);
    json_decref(allowed);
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
                         const json_t *device, const struct assignment *assignment,
                         struct error *error)
{
    for (size_t i = 0; i < assignment->env.count; i++)
        env_put(env, assignment->env.items[i]);
    env_set_int(env, "CI_FARM_RUN", assignment->run_id);
    env_set_int(env, "CI_FARM_JOB", assignment->job_id);
    env_set_int(env, "CI_FARM_ATTEMPT", assignment->number);
    set_device_ids(env, assignment);
    env_set_int(env, "CI_FARM_SHARD", assignment->shard);
    env_set_int(env, "CI_FARM_SHARDS", assignment->shards);
    env_set(env, "CI_FARM_COMMIT", assignment->commit ? assignment->commit : "");
    env_set(env, "CI_FARM_DEVICE_MODEL", device_name(json_object_get(device, "attrs")));
    json_t *confined = confine(variables_to_json(&env->entries), helpers, device, error);
    env_free(env);
    environment_to_strings(confined, &env->entries);
    json_decref(confined);
    return confined != NULL;
}

void environment_to_strings(const json_t *env, struct strings *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)env, name, value) {
        if (json_is_string(value))
            strings_take(variables, mem_printf("%s=%s", name, json_string_value(value)));
    }
}
