#include "server/cli/login.h"

#include <stdlib.h>
#include <string.h>

#include "common/client/client.h"
#include "common/os/data_dir.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"

#define LOGIN_FILE "login.json"
#define DEFAULT_URL "http://127.0.0.1:8470"

static char *config_dir(struct error *error)
{
    return path_for_user("XDG_CONFIG_HOME", ".config", error);
}

bool login_load(struct login *login, struct error *error)
{
    *login = (struct login){0};
    char *dir = config_dir(error);
    if (!dir)
        return true;
    json_t *json = file_read_json(path_in(dir, LOGIN_FILE).text, error);
    free(dir);
    if (!json)
        return error->code == ERROR_NOT_FOUND ||
               error_remedy(error, "remove the file, and run 'ci-farm login URL'");
    login->url = mem_strdup(json_get_text(json, "url"));
    login->token = mem_strdup(json_get_text(json, "token"));
    login->data = mem_strdup(json_get_text(json, "data"));
    login->trust = (struct trust){mem_strdup(json_get_text(json, "ca")),
                                  mem_strdup(json_get_text(json, "fingerprint")),
                                  json_get_bool(json, "allow_http")};
    json_decref(json);
    return true;
}

static const char *nonempty_env(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool login_resolve(struct login *login, struct error *error)
{
    const char *url = nonempty_env("CI_FARM_URL");
    const char *token = nonempty_env("CI_FARM_TOKEN");
    if (token) /* CI_FARM_TOKEN=$(cat FILE) may include the file's byte-order mark. */
        token = text_skip_bom(token);
    if (!login_load(login, error) && !(url && token))
        return false;

    char *clean = client_clean_url(url ? url : login->url ? login->url : DEFAULT_URL, error);
    if (!clean)
        return url ? error_prefix(error, "CI_FARM_URL") : false;
    struct trust trust = {0};
    trust_add_environment(&trust);
    if (text_equal(clean, login->url))
        trust_add(&trust, &login->trust);
    trust_free(&login->trust);
    login->trust = trust;
    if (token || !text_equal(clean, login->url)) {
        free(login->token);
        login->token = token ? text_trimmed(token, strlen(token)) : NULL;
    }
    free(login->url);
    login->url = clean;
    return !login->token || client_check_token(login->token, error);
}

bool login_save(const struct login *login, struct error *error)
{
    char *dir = config_dir(error);
    if (!dir)
        return false;
    json_t *json = json_object();
    json_set_text(json, "url", login->url);
    json_set_text(json, "token", login->token);
    json_set_text(json, "data", login->data);
    json_set_text(json, "ca", login->trust.ca);
    json_set_text(json, "fingerprint", login->trust.fingerprint);
    if (login->trust.allow_http)
        json_set_bool(json, "allow_http", true);
    char *text = json_to_text(json);
    /*
     * The marker file stops `ci-farm run` from uploading this directory, and the token, as source.
     */
    bool ok = file_make_durable_dirs(dir, error) &&
              file_replace(path_in(dir, DATA_DIR_MARKER).text, "", FILE_CACHED, error) &&
              file_replace(path_in(dir, LOGIN_FILE).text, text, FILE_DURABLE, error);
    free(text);
    json_decref(json);
    free(dir);
    return ok || error_remedy(error, "set XDG_CONFIG_HOME to a directory that you can write to");
}

void login_free(struct login *login)
{
    free(login->url);
    free(login->token);
    free(login->data);
    trust_free(&login->trust);
    *login = (struct login){0};
}
