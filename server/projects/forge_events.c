/* Authenticates a webhook, and parses its payload only after that has succeeded. */
#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "server/projects/forge.h"

#define FORM_FIELD "payload="

struct digest forge_sign(const char *secret, const char *bytes, size_t length)
{
    crypto_auth_hmacsha256_state state;
    unsigned char code[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_init(&state, (const unsigned char *)secret, strlen(secret));
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)bytes, length);
    crypto_auth_hmacsha256_final(&state, code);
    struct digest signature;
    sodium_bin2hex(signature.hex, sizeof(signature.hex), code, sizeof(code));
    return signature;
}

/* Compares digests in constant time, so that timing reveals neither contents nor lengths. */
static bool same_secret(const char *a, const char *b)
{
    return sodium_memcmp(digest_of(a, strlen(a)).hex, digest_of(b, strlen(b)).hex, DIGEST_LENGTH) ==
           0;
}

static bool is_authentic(const struct forge_delivery *delivery, const char *secret,
                         const struct buffer *payload)
{
    static const char prefix[] = "sha256=";
    const char *auth = delivery->auth;
    if (delivery->forge->auth == WEBHOOK_TOKEN)
        return same_secret(auth, secret);
    if (delivery->forge->auth == WEBHOOK_SIGNED_PAYLOAD)
        return same_secret(auth, forge_sign(secret, buffer_text(payload), payload->length).hex);
    return text_starts_with(auth, prefix) &&
           same_secret(auth + strlen(prefix),
                       forge_sign(secret, delivery->body, delivery->length).hex);
}

/* The payload is the body or, if the body is a form, its "payload" field. */
static void find_payload(const struct forge_delivery *delivery, struct buffer *payload)
{
    if (!text_starts_with(delivery->body, FORM_FIELD)) {
        buffer_append(payload, delivery->body, delivery->length);
        return;
    }
    const char *value = delivery->body + strlen(FORM_FIELD);
    char *encoded = mem_strndup(value, strcspn(value, "&"));
    for (char *plus = encoded; (plus = strchr(plus, '+'));)
        *plus = ' ';
    int length = 0;
    char *decoded = mem_check(curl_easy_unescape(NULL, encoded, 0, &length));
    buffer_append(payload, decoded, (size_t)length);
    curl_free(decoded);
    free(encoded);
}

static const json_t *value_at(const json_t *value, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, ".");
        value = json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return value;
}

static const char *text_at(const json_t *payload, const char *path)
{
    return json_string_value(value_at(payload, path));
}

static bool ignore(struct forge_event *event, const char *why)
{
    event->kind = EVENT_IGNORED;
    event->why = why;
    return true;
}

static bool fail_missing_field(const char *what, struct error *error)
{
    return error_set(error, ERROR_INVALID,
                     "the payload has no valid '%s'; send the forge's own payload", what);
}

static bool read_push(const json_t *payload, struct forge_event *event, struct error *error)
{
    const char *ref = text_at(payload, "ref");
    const char *commit = text_at(payload, "after");
    if (!ref || !commit)
        return fail_missing_field(ref ? "after" : "ref", error);
    if (!text_starts_with(ref, BRANCH_PREFIX))
        return ignore(event, "it is for a tag, not a branch");
    if (json_get_bool(payload, "deleted") || (*commit && !commit[strspn(commit, "0")]))
        return ignore(event, "the branch was deleted");
    event->kind = EVENT_PUSH;
    event->branch = mem_strdup(ref + strlen(BRANCH_PREFIX));
    event->commit = mem_strdup(commit);
    if (!branch_is_valid(event->branch))
        return fail_missing_field("ref", error);
    return commit_id_is_valid(commit) || fail_missing_field("after", error);
}

static bool read_pull(const struct payload_paths *paths, const json_t *payload,
                      struct forge_event *event, struct error *error)
{
    const char *action = text_at(payload, paths->action);
    bool closes = action && text_index(paths->close_actions, action) >= 0;
    bool starts = action && text_index(paths->start_actions, action) >= 0;
    if (paths->new_commits && text_equal(action, "update"))
        starts = text_at(payload, paths->new_commits) != NULL;
    if (!starts && !closes)
        return ignore(event, "it brings no new commit");

    event->kind = closes ? EVENT_PULL_CLOSED : EVENT_PULL;
    event->number = json_integer_value(value_at(payload, paths->number));
    event->commit = mem_strdup(text_at(payload, paths->commit));
    event->author = mem_strdup(text_at(payload, paths->author));
    /* Assume a fork unless the payload shows otherwise. A deleted fork has no id. */
    int64_t head = json_integer_value(value_at(payload, paths->head_id));
    event->from_fork = head <= 0 || head != json_integer_value(value_at(payload, paths->base_id));
    /* Gitea lets anyone push directly to a pull request, whose head is then not a branch. */
    const char *head_ref = text_at(payload, "pull_request.head.ref");
    event->from_fork |= head_ref && text_starts_with(head_ref, "refs/");
    event->from_fork |= json_integer_value(value_at(payload, "pull_request.flow")) != 0;
    if (event->number <= 0)
        return fail_missing_field(paths->number, error);
    return closes || commit_id_is_valid(event->commit) || fail_missing_field(paths->commit, error);
}

static bool read_payload(const struct forge_delivery *delivery, const struct buffer *text,
                         struct forge_event *event, struct error *error)
{
    const struct forge *forge = delivery->forge;
    bool is_push = text_equal(delivery->event, forge->push_event);
    if (text_equal(delivery->event, "ping"))
        return ignore(event, "it is a ping, and the webhook works");
    if (!is_push && !text_equal(delivery->event, forge->pull_event))
        return ignore(event, "only pushes to branches and pull requests start runs");

    /* A commit message may contain a NUL. */
    json_t *payload = json_loadb(buffer_text(text), text->length, JSON_ALLOW_NUL, NULL);
    if (!payload)
        return error_set(error, ERROR_INVALID,
                         "the payload is no JSON; set the webhook's content type to JSON");
    event->repository = mem_strdup(text_at(payload, forge->paths->repository));
    bool ok =
        is_push ? read_push(payload, event, error) : read_pull(forge->paths, payload, event, error);
    json_decref(payload);
    return ok;
}

bool forge_read_event(const struct forge_delivery *delivery, const char *secret,
                      struct forge_event *event, struct error *error)
{
    const char *header = delivery->forge->auth_header;
    *event = (struct forge_event){EVENT_IGNORED};
    if (!delivery->auth || !*delivery->auth)
        return error_set(error, ERROR_REFUSED,
                         "there is no %s header; give the webhook the project's secret", header);
    struct buffer payload = {0};
    find_payload(delivery, &payload);
    bool ok = is_authentic(delivery, secret, &payload)
                  ? read_payload(delivery, &payload, event, error)
                  : error_set(error, ERROR_REFUSED,
                              "%s does not fit the project's secret; get one with 'ci-farm project "
                              "set NAME --new-webhook-secret'",
                              header);
    buffer_free(&payload);
    return ok;
}

void forge_event_free(struct forge_event *event)
{
    free(event->repository);
    free(event->commit);
    free(event->branch);
    free(event->author);
}
