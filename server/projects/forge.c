#include "server/projects/forge.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

/* GitLab's limit on a status's link and name. */
#define FIELD_LIMIT 255

static const struct payload_paths GITHUB_PATHS = {
    .repository = "repository.full_name",
    .action = "action",
    .number = "number",
    .commit = "pull_request.head.sha",
    .head_id = "pull_request.head.repo.id",
    .base_id = "pull_request.base.repo.id",
    .author = "pull_request.user.login",
    /* The last is Gitea's spelling. */
    .starts = (const char *const[]){"opened", "reopened", "synchronize", "synchronized", NULL},
    .ends = (const char *const[]){"closed", NULL},
};

static const struct payload_paths GITLAB_PATHS = {
    .repository = "project.path_with_namespace",
    .action = "object_attributes.action",
    .number = "object_attributes.iid",
    .commit = "object_attributes.last_commit.id",
    .head_id = "object_attributes.source_project_id",
    .base_id = "object_attributes.target_project_id",
    .author = "user.username",
    .starts = (const char *const[]){"open", "reopen", "update", NULL},
    .ends = (const char *const[]){"close", "merge", NULL},
    .new_commits = "object_attributes.oldrev",
};

enum { GITEA, GITLAB, GITHUB };

/* Gitea is first because it sends GitHub's headers too. Forgejo sends Gitea's. */
const struct forge FORGES[] = {
    [GITEA] =
        {
            .name = "gitea",
            .api_path = "/api/v1",
            .event_header = "X-Gitea-Event",
            .delivery_header = "X-Gitea-Delivery",
            .auth_header = "X-Gitea-Signature",
            .auth = WEBHOOK_SIGNED_PAYLOAD,
            .push_event = "push",
            .pull_event = "pull_request",
            .pull_refs = "refs/pull",
            .paths = &GITHUB_PATHS,
            .authorization = "Authorization: token ",
            .states = {"pending", "success", "failure", "error", "error"},
            .description_limit = 255,
        },
    [GITLAB] =
        {
            .name = "gitlab",
            .api_path = "/api/v4",
            .nests = true,
            .event_header = "X-Gitlab-Event",
            .delivery_header = "X-Gitlab-Event-UUID",
            .auth_header = "X-Gitlab-Token",
            .auth = WEBHOOK_TOKEN,
            .push_event = "Push Hook",
            .pull_event = "Merge Request Hook",
            .pull_refs = "refs/merge-requests",
            .paths = &GITLAB_PATHS,
            .authorization = "PRIVATE-TOKEN: ",
            .states = {"pending", "success", "failed", "failed", "canceled"},
            .description_limit = 255,
        },
    [GITHUB] =
        {
            .name = "github",
            .api_path = "/api/v3",
            .event_header = "X-GitHub-Event",
            .delivery_header = "X-GitHub-Delivery",
            .auth_header = "X-Hub-Signature-256",
            .auth = WEBHOOK_SIGNED_BODY,
            .push_event = "push",
            .pull_event = "pull_request",
            .pull_refs = "refs/pull",
            .paths = &GITHUB_PATHS,
            .authorization = "Authorization: Bearer ",
            .states = {"pending", "success", "failure", "error", "error"},
            .description_limit = 140,
        },
    {0},
};

const struct forge *forge_find(const char *name, struct error *error)
{
    for (const struct forge *forge = FORGES; forge->name; forge++) {
        if (text_equal(forge->name, name))
            return forge;
    }
    error_set(error, ERROR_INVALID, "'%s' is no forge; use github, gitlab or gitea", name);
    return NULL;
}

const struct forge *forge_of_remote(const struct remote *remote)
{
    static const struct {
        const char *host_start;
        int forge;
    } hosts[] = {
        {"github.", GITHUB}, {"gitlab.", GITLAB},     {"gitea.", GITEA},
        {"forgejo.", GITEA}, {"codeberg.org", GITEA},
    };
    for (size_t i = 0; remote->host && i < ARRAY_SIZE(hosts); i++) {
        if (text_starts_with(remote->host, hosts[i].host_start))
            return &FORGES[hosts[i].forge];
    }
    return NULL;
}

/* What comes before it is the folder under which the site is served. */
static const char *repository_in(const struct forge *forge, const char *path)
{
    const char *last = forge->nests ? NULL : strrchr(path, '/');
    const char *before = last ? text_find_last(path, '/', (size_t)(last - path)) : NULL;
    return before ? before + 1 : path;
}

char *forge_guess_api_url(const struct forge *forge, const struct remote *remote)
{
    if (forge == &FORGES[GITHUB] && text_equal(remote->host, "github.com"))
        return mem_strdup("https://api.github.com");
    int folder = (int)(repository_in(forge, remote->path) - remote->path);
    return mem_printf("%s/%.*s%s", remote->site, folder, remote->path, forge->api_path + 1);
}

char *forge_guess_repository(const struct forge *forge, const struct remote *remote)
{
    return mem_strdup(repository_in(forge, remote->path));
}

static enum forge_state state_of(const char *verdict_text)
{
    enum verdict verdict = verdict_from_name(verdict_text);
    if (verdict == VERDICT_NONE)
        return FORGE_PENDING;
    if (verdict == VERDICT_CANCELLED)
        return FORGE_CANCELLED;
    enum exit_status status = verdict_exit_status(verdict);
    return status == EXIT_PASSED         ? FORGE_PASSED
           : status == EXIT_TESTS_FAILED ? FORGE_FAILED
                                         : FORGE_ERROR;
}

/* Counts bytes, which is within any count of characters. GitHub refuses those of four bytes. */
static void set_fitted(json_t *body, const char *key, const char *text, size_t limit)
{
    char *line = text_printable(text);
    struct buffer fitted = {0};
    for (size_t at = 0, end = strlen(line); at < end;) {
        size_t length = text_char_length(line + at, end - at);
        if (length && length < 4)
            buffer_append(&fitted, line + at, length);
        else
            buffer_add_char(&fitted, '?');
        at += length ? length : 1;
    }
    if (fitted.length > limit) {
        buffer_truncate(&fitted, text_truncated_length(fitted.data, limit - strlen("...")));
        buffer_add(&fitted, "...");
    }
    json_set_text(body, key, buffer_text(&fitted));
    buffer_free(&fitted);
    free(line);
}

/* GitLab files a status under a ref, and can find none for a commit that is on no branch. */
static void address_to_gitlab(const struct forge_account *account, const json_t *status,
                              json_t *body, struct post_request *request)
{
    int64_t fork = json_get_int(status, "fork");
    char *ref = fork ? mem_printf("%s/%" PRId64 "/head", account->forge->pull_refs, fork)
                     : mem_strdup(json_get_text(status, "branch"));
    json_set_text(body, "ref", ref);
    char *project = mem_check(curl_easy_escape(NULL, account->repository, 0));
    request->url = mem_printf("%s/projects/%s/statuses/%s", account->api_url, project,
                              json_get_text(status, "commit"));
    request->already_done = "Cannot transition status";
    curl_free(project);
    free(ref);
}

void forge_write_status(const struct forge_account *account, const json_t *status,
                        struct post_request *request)
{
    const struct forge *forge = account->forge;
    const char *link = json_get_text(status, "link");
    json_t *body = json_object();
    json_set_text(body, "state", forge->states[state_of(json_get_text(status, "verdict"))]);
    set_fitted(body, "context", json_get_text(status, "context"), FIELD_LIMIT);
    set_fitted(body, "description", json_get_text(status, "description"), forge->description_limit);
    if (link && strlen(link) <= FIELD_LIMIT)
        json_set_text(body, "target_url", link);

    if (forge == &FORGES[GITLAB])
        address_to_gitlab(account, status, body, request);
    else
        request->url = mem_printf("%s/repos/%s/statuses/%s", account->api_url, account->repository,
                                  json_get_text(status, "commit"));
    if (forge == &FORGES[GITHUB])
        strings_add(&request->headers, "Accept: application/vnd.github+json");
    strings_take(&request->headers, mem_printf("%s%s", forge->authorization, account->token));
    request->secret = mem_strdup(account->token);
    request->body = json_to_text(body);
    json_decref(body);
}
