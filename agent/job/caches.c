#include "agent/job/caches.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "agent/cache/lru_dir.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/digest.h"
#include "common/util/text.h"

struct cache_variable {
    const char *name;
    const char *variable;
};

static const struct cache_variable DRIVERS[] = {
    {"pocl", "POCL_CACHE_DIR"},
    {"cuda", "CUDA_CACHE_PATH"},
    {"mesa", "MESA_SHADER_CACHE_DIR"},
};

static const struct cache_variable TOOLS[] = {
    {"ccache", "CCACHE_DIR"},       {"sccache", "SCCACHE_DIR"},   {"pip", "PIP_CACHE_DIR"},
    {"uv", "UV_CACHE_DIR"},         {"conda", "CONDA_PKGS_DIRS"}, {"cargo", "CARGO_HOME"},
    {"npm", "npm_config_cache"},    {"torch", "TORCH_HOME"},      {"huggingface", "HF_HUB_CACHE"},
    {"triton", "TRITON_CACHE_DIR"}, {"cupy", "CUPY_CACHE_DIR"},
};

/* Names are users' text, so a folder is named by hashes. name is NULL for the drivers' folder. */
static char *choose_folder(const char *lru_dir, const struct legacy_assignment *assignment, const char *name,
                           struct plan *plan, struct error *error)
{
    const char *project = assignment->project;
    char *entry = mem_printf("%s/%.16s%s%.16s", lru_dir, digest_of(project, strlen(project)).hex,
                             name ? "-" : "", name ? digest_of(name, strlen(name)).hex : "");
    if (!assignment->untrusted && !lru_dir_is_evicting(entry)) {
        strings_add(&plan->caches, entry);
        return entry;
    }
    char *passing = mem_printf("%s/cache/%s", plan->workspace, path_basename(entry));
    free(entry);
    if (file_make_dirs(passing, error))
        return passing;
    free(passing);
    return NULL;
}

static void set_variables(json_t *variables, const char *name, const char *folder,
                          const struct plan *plan)
{
    char *own = mem_printf("CI_FARM_CACHE_%s", name);
    for (char *at = own; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    json_set_text(variables, own, folder);
    free(own);
    for (size_t i = 0; i < ARRAY_SIZE(TOOLS); i++) {
        if (text_equal(TOOLS[i].name, name))
            json_set_text(variables, TOOLS[i].variable, folder);
    }
    /* Or it would never hit, since each attempt's workspace has a path of its own. */
    if (text_equal(name, "ccache") && !plan->view.path) {
        json_set_text(variables, "CCACHE_BASEDIR", plan->folder);
        json_set_text(variables, "CCACHE_NOHASHDIR", "true");
    }
}

bool caches_plan(const char *lru_dir, const struct legacy_assignment *assignment, struct plan *plan,
                 json_t *variables, struct error *error)
{
    char *kernels = choose_folder(lru_dir, assignment, NULL, plan, error);
    bool ok = kernels != NULL;
    for (size_t i = 0; ok && i < ARRAY_SIZE(DRIVERS); i++)
        json_set_text(variables, DRIVERS[i].variable, path_in(kernels, DRIVERS[i].name).text);
    free(kernels);

    for (size_t i = 0; ok && i < json_array_size(assignment->caches); i++) {
        const char *name = json_string_value(json_array_get(assignment->caches, i));
        char *folder = name ? choose_folder(lru_dir, assignment, name, plan, error) : NULL;
        if (folder)
            set_variables(variables, name, folder, plan);
        ok = folder || !name;
        free(folder);
    }
    return ok;
}
